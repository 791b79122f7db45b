package commit

import (
	"maps"
	"slices"

	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// chosen lists the scenarios that the run is for.
func (c *Commit) chosen(loaded *project.Loaded) ([]scenarios.Scenario, error) {
	request := c.run.Request
	if request.Explore != nil {
		return nil, nil
	}
	all := slices.Clone(loaded.Scenarios)
	for _, run := range request.Findings {
		found, err := c.foundBy(run, loaded)
		if err != nil {
			return nil, err
		}
		for _, s := range found {
			if !slices.ContainsFunc(all, func(other scenarios.Scenario) bool { return other.Name == s.Name }) {
				all = append(all, s)
			}
		}
	}
	for _, name := range request.Scenarios {
		if !slices.ContainsFunc(all, func(s scenarios.Scenario) bool { return s.Name == name }) {
			return nil, verdict.Found(verdict.ContractInvalid, "neither the contract nor a finding has a scenario %.64q", name)
		}
	}
	return slices.DeleteFunc(all, func(s scenarios.Scenario) bool {
		return len(request.Scenarios) > 0 && !slices.Contains(request.Scenarios, s.Name)
	}), nil
}

// foundBy reads the scenarios that an earlier search wrote. A shared worker takes only those within the same reviewed bounds.
func (c *Commit) foundBy(id string, loaded *project.Loaded) (all []scenarios.Scenario, _ error) {
	run, err := c.run.Store.Lookup(id)
	if err != nil || run.Request.Project != loaded.Project.Name || c.host.Shared && (run.Request.Draft || run.Request.Contract != c.run.Request.Contract) {
		return nil, verdict.Found(verdict.ContractInvalid, "this machine has no search %s of the same contract", id)
	}
	found, err := run.Found()
	if err != nil {
		return nil, err
	} else if len(found) == 0 {
		return nil, verdict.Found(verdict.ContractInvalid, "run %s has no finding", id)
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		s, err := loaded.Admit(name, found[name])
		if err != nil {
			return nil, verdict.Found(verdict.ContractInvalid, "the finding %s no longer fits the project", name)
		}
		all = append(all, s)
	}
	return all, nil
}
