// Package trials keeps a run's search on disk. It records the trials that have ended, and hands out those that are due.
package trials

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/search"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/scenarios"
)

// Trials are those of one run.
type Trials struct {
	Run    *store.Run
	Loaded *project.Loaded
}

func stateOf(run *store.Run) store.File[*search.Search] {
	return store.File[*search.Search](run.Path("work", "search.json"))
}

// Account is what evidence holds of a run's search. It is saved at every round, so it is there however the search ends.
func Account(run *store.Run) store.File[evidence.Search] {
	return store.File[evidence.Search](run.Path("work", "search-account.json"))
}

// Advance records the trials that have ended, and returns those that are to begin.
func (t Trials) Advance(round api.Round) (advance api.Advance, err error) {
	unlock, err := filelock.Lock(t.Run.Path("work", "search.lock"))
	if err != nil {
		return advance, err
	}
	defer unlock()
	s, err := t.open()
	if err != nil {
		return advance, err
	}
	for _, number := range round.Ended {
		if err := t.record(s, number); err != nil {
			return advance, err
		}
		advance.News.Events = append(advance.News.Events, ended(s, s.Trial(number).Trial))
	}
	if waiting := len(s.Trials) - round.Started; round.Spent {
		s.Plan(0)
	} else {
		s.Plan(round.Room - waiting)
	}
	due := s.Trials[round.Started:]
	if advance.Enough = s.Halted() || s.Satisfied(); advance.Enough {
		due = nil
	}
	for _, trial := range due[:min(len(due), round.Room)] {
		scenario, err := t.scenario(s, trial.Trial)
		if err != nil {
			return advance, err
		}
		limits := api.LimitsOf(t.Loaded.Project, []scenarios.Scenario{scenario})
		advance.Trials = append(advance.Trials, api.Trial{Outline: api.OutlineOf(judge.RulesFor(t.Loaded.Project, scenario)), Limit: limits.Step})
		advance.News.Events = append(advance.News.Events, began(s, trial.Trial))
	}
	account, findings, err := t.save(s)
	advance.News.Standing = standing(account)
	if slices.ContainsFunc(round.Ended, func(number int) bool { return number%10 == 0 || s.Trial(number).Purpose == evidence.Repeat }) {
		advance.News.Events = append(advance.News.Events, api.Event{Stage: evidence.Explore, State: advance.News.Standing})
	}
	running := slices.ContainsFunc(s.Trials[:round.Started], func(trial search.Trial) bool { return trial.Result == "" })
	// With no room, nothing new was planned, which does not mean that nothing is left.
	if !running && len(due) == 0 && (round.Room > 0 || round.Spent || advance.Enough) {
		advance.Over, advance.Findings = true, findings
	}
	return advance, err
}

// open draws the seed only now, after the commit has been made.
func (t Trials) open() (*search.Search, error) {
	s, found, err := stateOf(t.Run).Load()
	if found || err != nil {
		return s, err
	}
	checkout, err := t.Run.Checkout().Require()
	if err != nil {
		return nil, err
	}
	options := *checkout.Search
	options.Seed = cmp.Or(options.Seed, 1+rand.N(1<<31-1))
	return search.New(t.Loaded.Project.Bounds(), options), nil
}

func (t Trials) record(s *search.Search, number int) error {
	trial := s.Trial(number).Trial
	experiment, err := t.experiment(s, trial)
	if err != nil {
		return err
	}
	exchanges, _, err := t.Run.Traffic(api.TrialName(number)).Load()
	if err != nil {
		return err
	}
	if trial = judge.Trial(trial, experiment.Judgement); trial.Purpose == evidence.Learn && trial.Result == evidence.Held && exchanges.Until.IsZero() {
		trial.Result, trial.Codes = evidence.Unclear, []verdict.Code{verdict.ObservationGap}
	}
	s.Record(trial, exchanges)
	if trial.Result == evidence.Broke {
		// As with a scenario, stopping the run must not erase this.
		return t.Run.RecordAttempt(verdict.Failed, trial.Codes)
	}
	return nil
}

// experiment judges a trial's record, under the name that its scenario has for people.
func (t Trials) experiment(s *search.Search, trial evidence.Trial) (e evidence.Scenario, err error) {
	scenario, err := t.scenario(s, trial)
	if err != nil {
		return e, err
	}
	e.Rules = judge.RulesFor(t.Loaded.Project, scenario)
	e.Rules.Name = s.Name(trial)
	e.Experiment, _, err = t.Run.Record(api.ExperimentID{Scenario: scenario.Name}).Load()
	e.Judgement = judge.Scenario(e)
	return e, err
}

// save writes the search, its account and its findings' scenarios, and judges it as it stands.
func (t Trials) save(s *search.Search) (_ evidence.Search, _ verdict.Findings, err error) {
	account, texts := s.Account(), map[string][]byte{}
	assistants, err := t.Run.Assistants()
	errs := []error{err, stateOf(t.Run).Save(s)}
	account.Assistants = len(assistants)
	for i, trial := range account.Shown {
		f, text := &account.Findings[i], s.Scenario(t.Loaded.Project, trial)
		f.Scenario, err = t.experiment(s, trial)
		f.Baseline = t.baseline(s, trial.Operation)
		f.SHA256, texts[s.Name(trial)], errs = fmt.Sprintf("%x", sha256.Sum256(text)), text, append(errs, err)
	}
	if account.Failed != nil {
		unharmed, err := t.experiment(s, *account.Failed)
		account.Unharmed, errs = &unharmed, append(errs, err)
	}
	judged, findings := judge.Search(account.Search)
	return judged, findings, errors.Join(append(errs, t.Run.SaveFound(texts), Account(t.Run).Save(judged))...)
}

// baseline is the traffic of an operation's first unharmed pass. A story does without it.
func (t Trials) baseline(s *search.Search, operation string) []traffic.Kind {
	for _, trial := range s.Trials {
		if trial.Purpose == evidence.Learn && trial.Operation == operation && trial.Result == evidence.Held {
			if record, _, _ := t.Run.Record(api.ExperimentID{Scenario: api.TrialName(trial.Number)}).Load(); record != nil && record.Traffic != nil {
				return record.Traffic.Kinds
			}
		}
	}
	return nil
}

// Text returns the scenario of a trial which has been handed out.
func (t Trials) Text(number int) ([]byte, error) {
	s, err := stateOf(t.Run).Require()
	if err != nil {
		return nil, err
	} else if number < 1 || number > len(s.Trials) {
		return nil, fmt.Errorf("the search has no trial %d", number)
	}
	return s.Scenario(t.Loaded.Project, s.Trial(number).Trial), nil
}

func (t Trials) scenario(s *search.Search, trial evidence.Trial) (scenarios.Scenario, error) {
	return Parse(t.Loaded, trial.Number, s.Scenario(t.Loaded.Project, trial))
}

// Parse reads a trial's scenario, and names it by its number.
func Parse(loaded *project.Loaded, number int, text []byte) (scenarios.Scenario, error) {
	scenario, err := loaded.Admit(api.TrialName(number), text)
	scenario.Name = api.TrialName(number)
	return scenario, err
}
