// Package live is an experiment's environment on a real cluster. A [Namespace] is one deployment of the
// candidate, which the deploy and e2e stages use by itself. An [Environment] adds what a scenario needs: the
// operations that give the application work, the observer that reads fields, and the driver of the faults.
// They share one state file, from which another worker can take over.
package live

import (
	"context"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/scenarios"
)

// An Environment runs one scenario in a Namespace. It implements experiment.Environment.
type Environment struct {
	*Namespace
	*operations
	*observer
	*driver
}

// Open prepares an experiment's environment, or takes it over from another process.
func Open(config Config, scenario scenarios.Scenario) (*Environment, error) {
	ns, err := OpenNamespace(config)
	if err != nil {
		return nil, err
	}
	ops := &operations{ns: ns, scenario: scenario, gates: firstGates(ns, scenario)}
	return &Environment{
		Namespace:  ns,
		operations: ops,
		observer:   &observer{ns: ns, ops: ops, workloads: newWorkloads(ns)},
		driver:     &driver{ns: ns, ops: ops, injections: scenario.Injections()},
	}, nil
}

// Begin starts a pass: it forgets earlier operations, zeroes the harness's counters and arms the gates.
func (e *Environment) Begin(ctx context.Context, pass evidence.Event) error {
	if err := e.connect(ctx); err != nil {
		return err
	}
	if e.store.read().Pass != pass {
		if err := e.rig.Recount(ctx, string(pass)); err != nil {
			return err
		}
		status, err := e.rig.Status(ctx)
		if err != nil {
			return err
		}
		zero := e.workloads.counters(status)
		err = e.store.change(func(s *state) { s.Pass, s.Zero, s.Operations = pass, zero, map[string]*operation{} })
		if err != nil {
			return err
		}
	}
	for _, g := range e.gates {
		if err := g.arm(ctx); err != nil {
			return err
		}
	}
	return nil
}
