package protocol

import (
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/scenarios"
)

var allScripts = slices.Concat(http1Scripts, http2Scripts, postgresScripts, redisScripts, natsScripts, tlsScripts, turnScripts)

var (
	safeVerbs = slices.Concat(httpMethods, sqlVerbs, redisCommands,
		newWords(`other turn handshake cancel PING MESSAGE PUB MSG SUB UNSUB INFO CONNECT ERR`))
	safeOutcome = regexp.MustCompile(`^(ok|unknown|nil|queued|skipped|reset|\d{3}|error( [0-9A-Z]{5})?|error (` +
		strings.Join(redisErrors, "|") + `)|` + strings.Join(scenarios.GRPCCodes, "|") + `)$`)
)

// checkAnyInput requires that events are fit for evidence, and the same however the says are cut.
func checkAnyInput(t *testing.T, says []say, seed uint64) {
	t.Helper()
	_, want := play(t, says, whole)
	for _, e := range want {
		if e.Phase == Requested && !slices.Contains(safeVerbs, e.Verb) || e.Phase == Ended && !safeOutcome.MatchString(e.Outcome) {
			t.Fatalf("%+v is outside the vocabulary, for %#v", e, says)
		}
	}
	for _, cut := range []func() int{byteWise, randomCuts(seed)} {
		if _, got := play(t, says, cut); describe(got) != describe(want) {
			t.Fatalf("for %#v\n  cut: %s\nwhole: %s", says, describe(got), describe(want))
		}
	}
}

// damage changes a byte of one say, cuts it short, or repeats a part of it.
func damage(random *rand.Rand, says []say) {
	s := &says[random.IntN(len(says))]
	if s.bytes == "" {
		return
	}
	at := random.IntN(len(s.bytes))
	switch random.IntN(4) {
	case 0:
		s.bytes = s.bytes[:at] + string([]byte{byte(random.Uint32())}) + s.bytes[at+1:]
	case 1:
		s.bytes = s.bytes[:at]
	case 2:
		s.bytes += s.bytes[at:]
	default:
		other := &says[random.IntN(len(says))]
		*s, *other = *other, *s
	}
}

func TestEventsDoNotDependOnChunksEvenWhenTheBytesAreDamaged(t *testing.T) {
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 1))
		says, _ := allScripts[random.IntN(len(allScripts))].unmarked()
		for range 1 + random.IntN(3) {
			damage(random, says)
		}
		checkAnyInput(t, says, seed)
	}
}

// In a fuzzer's input, nextSay comes before each say, and a byte after it gives the side and whether it closes.
const nextSay = "\xfe\xfd"

func fuzz(f *testing.F, scripts []script) {
	for _, s := range scripts {
		says, _ := s.unmarked()
		input := ""
		for _, s := range says {
			mode := byte(s.from)
			if s.close {
				mode |= 2
			}
			input += nextSay + string([]byte{mode}) + s.bytes
		}
		f.Add(input, uint64(1))
	}
	f.Fuzz(func(t *testing.T, input string, seed uint64) {
		var says []say
		for part := range strings.SplitSeq(input, nextSay) {
			if part != "" {
				says = append(says, say{from: Side(part[0] & 1), close: part[0]&2 != 0, bytes: part[1:]})
			}
		}
		checkAnyInput(t, says, seed)
	})
}

func FuzzHTTP1(f *testing.F)    { fuzz(f, http1Scripts) }
func FuzzHTTP2(f *testing.F)    { fuzz(f, http2Scripts) }
func FuzzPostgres(f *testing.F) { fuzz(f, postgresScripts) }
func FuzzRedis(f *testing.F)    { fuzz(f, redisScripts) }
func FuzzNATS(f *testing.F)     { fuzz(f, natsScripts) }
func FuzzTurns(f *testing.F)    { fuzz(f, slices.Concat(tlsScripts, turnScripts)) }

func FuzzSQLHidesAString(f *testing.F) {
	f.Add(`it's \ -- /* $$ "`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, literal := range []string{
			"'" + strings.ReplaceAll(text, "'", "''") + "'",
			"E'" + strings.NewReplacer("'", `\'`, `\`, `\\`).Replace(text) + "'",
			"$a$" + strings.ReplaceAll(text, "$a", "$b") + "$a$",
		} {
			if got := maskSQL([]byte("SELECT "+literal+" AS a"), false); got != "SELECT ? AS a" {
				t.Fatalf("%q became %q", literal, got)
			}
		}
	})
}

func TestMemoryIsBounded(t *testing.T) {
	filler := strings.Repeat("x", 200)
	always := func(bytes string) func(int) string { return func(int) string { return bytes } }
	for _, test := range []struct {
		name, greeting, opening string
		more                    func(i int) string
	}{
		{"an endless line", "", "GET /", always(filler)},
		{"an endless body", "", "PUT / HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n", always(filler)},
		{"unanswered requests", "", "", always("GET / HTTP/1.1\r\n\r\n")},
		{"unanswered streams", "", http2Preface, func(i int) string { return frame(frameHeaders, flagEndHeaders, uint32(2*i+1), "\x82") }},
		{"endless headers", "", http2Preface + frame(frameHeaders, 0, 1, "\x82"), always(frame(frameContinuation, 0, 1, "\x40\x01a\x64"+filler[:100]))},
		{"statements", "", startup, func(i int) string {
			return pg("P", strconv.Itoa(i), filler) + pg("B", strconv.Itoa(i), strconv.Itoa(i))
		}},
		{"unanswered Syncs", "", startup, always(strings.Repeat(syncMessage, 5))},
		{"unanswered commands", "", "", always(resp("*", "GET a"))},
		{"unanswered publications", "INFO {}\r\n", "", func(i int) string { return "PUB a " + filler + strconv.Itoa(i) + " 0\r\n\r\n" }},
		{"unanswered pings", "INFO {}\r\n", "", always("PING\r\n")},
	} {
		before := heapInUse()
		c := NewConversation()
		c.Read(Callee, []byte(test.greeting))
		c.Read(Caller, []byte(test.opening))
		for i := range 100_000 {
			c.Read(Caller, []byte(test.more(i)))
		}
		if held := heapInUse() - before; held > 4<<20 {
			t.Errorf("%s: the conversation holds %d bytes", test.name, held)
		}
		runtime.KeepAlive(c)
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// BenchmarkExchange reads one request and its answer on an open connection.
func BenchmarkExchange(b *testing.B) {
	body := strings.Repeat("x", 1000)
	headers := "Host: shop\r\nUser-Agent: Go-http-client/1.1\r\nContent-Type: application/json\r\nContent-Length: 1000\r\n\r\n"
	insert := "INSERT INTO outputs (job, attempt, result) VALUES ($1, $2, 'done') ON CONFLICT (job) DO NOTHING"
	for _, test := range []struct{ name, greeting, opening, request, answer string }{
		{"http", "", "", "POST /v1/orders/8f14e45f/items HTTP/1.1\r\n" + headers + body, "HTTP/1.1 200 OK\r\n" + headers + body},
		{"grpc", "", http2Preface, grpcCall(blocks(), 1, "/shop.Orders/Place"), frame(frameData, 0, 1, body) + frame(frameHeaders, lastHeaders, 1, blocks()("grpc-status", "0"))},
		{"postgres", ready, startup, statement(insert) + syncMessage, pg("1") + pg("2") + done + ready},
		{"redis", "", "", resp("*", "SET a "+body), "+OK\r\n"},
		{"nats", "INFO {}\r\n", "", "PUB orders.17 _INBOX.a.b 1000\r\n" + body + "\r\n", "MSG _INBOX.a.b 1 2\r\n{}\r\n"},
		{"tcp", "", "", body, body},
	} {
		b.Run(test.name, func(b *testing.B) {
			c := NewConversation()
			c.Read(Caller, []byte(test.opening))
			c.Read(Callee, []byte(test.greeting))
			request, answer := []byte(strings.ReplaceAll(test.request, caret, "")), []byte(test.answer)
			b.ReportAllocs()
			for b.Loop() {
				c.Read(Caller, request)
				if events := c.Read(Callee, answer); len(events) == 0 || events[0].Phase != Answering || events[0].Protocol != test.name {
					b.Fatalf("the answer gave %+v", events)
				}
			}
		})
	}
}
