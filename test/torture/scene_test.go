//go:build real

package torture

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/test/harness"
)

// A scene is one case in progress. It keeps its own failures, so that a miss costs the batch only that case.
type scene struct {
	testing.TB
	trial
	run *run

	pinned, held, judged *hold
	// since is when the harness had finished deploying. All that it changes later counts as a mutation.
	since time.Time
	view  *kube.Namespace
	rig   *rig.Client
	// key is what the worker shows the rig.
	key rig.Credentials

	notes, misses []string
	abandoned     bool
}

func (s *scene) Errorf(format string, args ...any) {
	s.misses = append(s.misses, fmt.Sprintf(format, args...))
}

func (s *scene) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	s.abandoned = true
	for _, h := range []*hold{s.pinned, s.held, s.judged} {
		h.release()
	}
	runtime.Goexit()
}

func (s *scene) Fatal(args ...any) { s.Fatalf("%s", fmt.Sprint(args...)) }

func (s *scene) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// try acts in a goroutine that Fatalf may end.
func (s *scene) try(act func(*scene)) {
	if act == nil || s.abandoned {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		act(s)
	}()
	<-done
}

func (s *scene) namespace() string {
	return api.ExperimentID{Run: s.run.id, Scenario: s.name}.Namespace()
}

func (s *scene) arm() {
	s.pinned, s.judged = s.run.hold(s, s.name+".after-Preflight"), s.run.hold(s, s.name+".after-Judge")
	if s.fault() != "" {
		s.held = s.run.hold(s, s.name+s.at)
	} else if s.at != "" {
		s.held = s.run.hold(s, s.name+"."+s.at)
	}
}

// fault is the @NAME of the one that the case is about, or empty.
func (s *scene) fault() string {
	if name, _, _ := strings.Cut(s.at, "."); strings.HasPrefix(name, api.FaultSeparator) {
		return name
	}
	return ""
}

func (s *scene) await(h *hold) {
	harness.Eventually(s, h.path, func() error {
		if over := s.run.command.Over() || s.judged.reached(); h.reached() {
			return nil
		} else if over {
			s.Fatalf("the experiment ended before %s: %v", h.path, s.record().Findings)
		}
		return errors.New("not reached")
	})
}

// reach waits for the case's own crash point, and meddles there.
func (s *scene) reach() {
	if s.held != nil {
		s.await(s.held)
	}
	if s.meddle != nil {
		s.meddle(s)
	}
}

// enter borrows the worker's key to the rig, to put somebody else's toxic on the link that faults use.
func (s *scene) enter() {
	lab, _, err := disk.Load[struct {
		Ref             kube.Ref
		Token, Instance string
	}](s.run.file("work", "labs", s.name+".json"))
	harness.Must(s, err)
	s.view, err = s.run.world.kube.Open(s.Context(), lab.Ref, kube.History{})
	harness.Must(s, err)
	s.Cleanup(s.view.Close)
	s.key = rig.Credentials{Instance: lab.Instance, Namespace: lab.Ref.UID, Token: lab.Token}
	s.rig = rig.NewClient(s.run.world.kube.DialRig, s.key)
	s.Cleanup(s.rig.Close)
	if s.since = time.Now(); s.spoilsRig {
		return
	}
	toStore := network.Link{From: []string{"deployment/worker"}, Workload: "deployment/store", Port: network.Port{Protocol: network.TCP, Number: 8080}}
	foreign := rig.LinkRequest{Verb: rig.Inject, ID: "foreign", Links: []network.Link{toStore}, Toxic: &rig.Toxic{
		Name: "foreign", Type: "latency", Stream: "upstream", Toxicity: 1, Attributes: map[string]int64{"latency": 1},
	}}
	_, err = s.rig.Link(s.Context(), foreign)
	harness.Must(s, err)
	go func() {
		for foreign.Verb = rig.Renew; s.Context().Err() == nil; time.Sleep(rig.Lease / 6) {
			_, _ = s.rig.Link(s.Context(), foreign)
		}
	}()
}

// link reads one fault's state on the link. The harness's own is called fault.
func (s *scene) link(id string) rig.LinkFault {
	link, err := s.rig.Link(s.Context(), rig.LinkRequest{Verb: rig.Read, ID: id})
	harness.Must(s, err)
	return link
}

func (s *scene) record() evidence.Record {
	record, _, err := disk.Load[evidence.Record](s.run.file("work", "records", s.name+".json"))
	harness.Must(s, err)
	return record
}

func (s *scene) journalPath() string { return s.journalPathOf(s.fault()) }

func (s *scene) journalPathOf(fault string) string {
	return s.run.file("journals", s.run.id+"."+s.name+fault+".json")
}

func (s *scene) journal() journal.Journal { return s.journalOf(s.fault()) }

func (s *scene) journalOf(fault string) journal.Journal {
	key, err := s.run.JournalKey()
	harness.Must(s, err)
	j, err := journal.Open(read(s, s.journalPathOf(fault)), key, s.run.id, s.name+fault)
	harness.Must(s, err)
	return j
}

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	return data
}

func write(t testing.TB, path string, data []byte) { harness.Must(t, os.WriteFile(path, data, 0o600)) }

// checkNamespace holds for every case: only the mutations that were meant, and no toxic but the foreign one.
func (s *scene) checkNamespace() {
	landed, tried := s.mutations()
	if !slices.Equal(landed, s.lands) || s.untouched && tried > 0 {
		s.Errorf("want mutations %v, and the audit log shows %v of %d tried", s.lands, landed, tried)
	}
	if s.untouched {
		s.note("%d mutations tried", tried)
	}
	if !s.spoilsRig {
		link := s.link("foreign")
		if link.State != rig.Applied || len(link.Toxics) != 1 || link.Toxics[0].Name != "foreign" {
			s.Errorf("want the foreign toxic alone on the link, got %+v", link)
		}
		if state := s.link("fault").State; s.untouched && state != rig.Unknown {
			s.Errorf("the rig was told of a fault, which is now %s", state)
		}
	}
	if s.inspect != nil {
		s.inspect(s)
	}
}

func (s *scene) checkVerdict() {
	j := harness.Scenario(s, s.run.signed, s.name).Judgement
	onlyAway := !slices.ContainsFunc(j.Findings, func(f verdict.Finding) bool {
		return f.Code != verdict.ObservationGap && f.Code != verdict.FaultLapsed
	})
	switch {
	case s.want == "" && j.Verdict == verdict.Passed:
	case s.orGap && j.Verdict == verdict.Inconclusive && len(j.Findings) > 0 && onlyAway:
	case s.want != "" && j.Verdict == s.want.Verdict() && slices.ContainsFunc(j.Findings, func(f verdict.Finding) bool {
		return f.Code == s.want && strings.Contains(f.Sentence(), s.says)
	}):
	default:
		s.Errorf("want [%s] %q, got %s: %v", s.want, s.says, j.Verdict, j.Findings)
	}
	s.notes = slices.Insert(s.notes, 0, strings.TrimSuffix(fmt.Sprint(j.Verdict, " ", j.Findings.Codes()), " []"))
}

var activityBegins = regexp.MustCompile(`(^|\.)before-[A-Z]`)

func (s *scene) checkResumption() {
	s.resumed(s.run.struck, func(p passage) bool { return strings.HasPrefix(p.point, s.name+".") })
}

// resumed measures the time from a crash to the start of the next activity that matters to the case.
func (s *scene) resumed(crash time.Time, matters func(passage) bool) {
	trace := s.run.trace()
	i := slices.IndexFunc(trace, func(p passage) bool { return p.at.After(crash) && activityBegins.MatchString(p.point) && matters(p) })
	if i < 0 {
		s.Fatalf("no activity began after the crash")
	}
	took := trace[i].at.Sub(crash).Round(100 * time.Millisecond)
	if s.note("resumed in %v", took); *resumeWithin > 0 && took > *resumeWithin {
		s.Errorf("resumed in %v, not within %v", took, *resumeWithin)
	}
}
