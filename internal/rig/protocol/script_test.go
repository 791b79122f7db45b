package protocol

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// A say is bytes that one side sends, or its close. In a script, a ‸ stands before each message that is Requested or
// Answering, which is where a gate must hold it.
type say struct {
	from  Side
	bytes string
	close bool
}

const caret = "‸"

func caller(parts ...string) say { return say{from: Caller, bytes: strings.Join(parts, "")} }
func callee(parts ...string) say { return say{from: Callee, bytes: strings.Join(parts, "")} }
func closes(from Side) say       { return say{from: from, close: true} }

type script struct {
	name string
	says []say
	// want has the events, separated by " | ". 1> is Requested, 1< is Answering and 1= is Ended.
	want string
}

func describe(events []Event) string {
	var lines []string
	for _, e := range events {
		switch e.Phase {
		case Requested:
			line := fmt.Sprintf("%d> %s %s", e.ID, e.Protocol, e.Summary)
			if first, _, _ := strings.Cut(e.Summary, " "); first != e.Verb {
				line += " verb=" + e.Verb
			}
			for _, flag := range []struct {
				set  bool
				name string
			}{{e.From == Callee, "callee"}, {e.Upkeep, "upkeep"}, {e.OneWay, "oneway"}} {
				if flag.set {
					line += " +" + flag.name
				}
			}
			lines = append(lines, line)
		case Answering:
			lines = append(lines, fmt.Sprintf("%d<", e.ID))
		case Ended:
			lines = append(lines, fmt.Sprintf("%d= %s", e.ID, e.Outcome))
		}
	}
	return strings.Join(lines, " | ")
}

// A sighting is an event with the chunk that caused it: bytes start to end of one say.
type sighting struct {
	Event
	say, start, end int
}

// play shows a conversation the says, in chunks of the sizes that cut gives, and checks what holds for any input.
func play(t testing.TB, says []say, cut func() int) (seen []sighting, events []Event) {
	t.Helper()
	c := NewConversation()
	note := func(got []Event, say, start, end int) {
		for i, e := range got {
			if e.Offset < 0 || e.Offset > end-start || i > 0 && e.Offset < got[i-1].Offset {
				t.Fatalf("offset out of order or range in a chunk of %d: %+v", end-start, got)
			}
			seen, events = append(seen, sighting{e, say, start, end}), append(events, e)
		}
	}
	for i, s := range says {
		if s.close {
			note(c.Close(s.from), i, 0, 0)
		}
		for start := 0; start < len(s.bytes); {
			end := start + min(cut(), len(s.bytes)-start)
			chunk := []byte(s.bytes[start:end])
			note(c.Read(s.from, chunk), i, start, end)
			if string(chunk) != s.bytes[start:end] {
				t.Fatal("the chunk was changed")
			}
			clear(chunk) // the proxy reuses its buffer
			start = end
		}
	}
	checkPhases(t, slices.Concat(events, slices.Clone(c.Close(Caller)), c.Close(Callee)))
	return seen, events
}

func checkPhases(t testing.TB, events []Event) {
	t.Helper()
	var phases []Phase
	for i, e := range events {
		if e.Phase == Requested {
			phases = append(phases, Requested)
			if e.ID != len(phases) || e.Verb == "" || e.OneWay && (events[i+1].ID != e.ID || events[i+1].Phase != Ended) {
				t.Fatalf("bad request %+v", e)
			}
			if len(e.Summary) > 256 || !utf8.ValidString(e.Summary) || strings.ContainsFunc(e.Summary, unicode.IsControl) {
				t.Fatalf("bad summary %q", e.Summary)
			}
			continue
		}
		if e.ID > len(phases) || e.Phase <= phases[e.ID-1] || (e.Phase == Ended) != (e.Outcome != "") {
			t.Fatalf("%+v is out of turn in %s", e, describe(events))
		}
		phases[e.ID-1] = e.Phase
	}
	if i := slices.IndexFunc(phases, func(p Phase) bool { return p != Ended }); i >= 0 {
		t.Fatalf("exchange %d never ended in %s", i+1, describe(events))
	}
}

func whole() int    { return 1 << 30 }
func byteWise() int { return 1 }

func randomCuts(seed uint64) func() int {
	random := rand.New(rand.NewPCG(seed, 0))
	return func() int { return 1 + random.IntN(1<<random.IntN(9)) }
}

// A spot is a place in a say.
type spot struct{ say, at int }

// unmarked takes the carets out of a script, and says where they were.
func (s script) unmarked() (says []say, carets []spot) {
	says = slices.Clone(s.says)
	for i := range says {
		for at := strings.Index(says[i].bytes, caret); at >= 0; at = strings.Index(says[i].bytes, caret) {
			says[i].bytes = strings.Replace(says[i].bytes, caret, "", 1)
			carets = append(carets, spot{i, at})
		}
	}
	return says, carets
}

// run checks each script's events and offsets: whole, a byte at a time, and under seeded random cuts.
func run(t *testing.T, scripts []script) {
	for _, s := range scripts {
		t.Run(s.name, func(t *testing.T) {
			says, carets := s.unmarked()
			cuts := []func() int{whole, byteWise}
			for seed := range uint64(40) {
				cuts = append(cuts, randomCuts(seed))
			}
			for i, cut := range cuts {
				seen, events := play(t, says, cut)
				if got, want := describe(events), strings.Join(strings.Fields(s.want), " "); got != want {
					t.Fatalf("cut %d:\n got %s\nwant %s", i, got, want)
				}
				checkOffsets(t, seen, carets)
			}
		})
	}
}

// checkOffsets requires that each event holds its message from the caret, or from the start of a later chunk that
// begins before the next message does.
func checkOffsets(t *testing.T, seen []sighting, carets []spot) {
	t.Helper()
	seen = slices.DeleteFunc(seen, func(s sighting) bool { return s.Phase == Ended })
	if len(seen) != len(carets) {
		t.Fatalf("%d carets for %d events", len(carets), len(seen))
	}
	for i, s := range seen {
		want := carets[i]
		late := slices.ContainsFunc(carets, func(next spot) bool { return next.say == want.say && want.at < next.at && next.at <= s.start })
		if s.say != want.say || s.end <= want.at || s.start+s.Offset != max(want.at, s.start) || late {
			t.Fatalf("%+v does not hold the message at %+v", s, want)
		}
	}
}
