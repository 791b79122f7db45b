package runner

import (
	"slices"

	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/scenarios"
)

// rigged depends on the whole contract, so that every namespace of every run is instrumented alike.
func rigged(loaded *project.Loaded) []scenarios.Workload {
	workloads := slices.Clone(loaded.Project.Workers)
	for _, s := range loaded.Scenarios {
		if s.Fault != nil && s.Fault.Kind.Traits().Scope == scenarios.OnContainer && !slices.Contains(workloads, s.Fault.Target) {
			workloads = append(workloads, s.Fault.Target)
		}
	}
	return workloads
}

// victims lists the workloads of which some scenario's fault picks one pod.
func victims(loaded *project.Loaded) (workloads []scenarios.Workload) {
	for _, s := range loaded.Scenarios {
		if s.Fault != nil && s.Fault.Kind.HasVictim() {
			workloads = append(workloads, s.Fault.Target)
		}
	}
	return workloads
}
