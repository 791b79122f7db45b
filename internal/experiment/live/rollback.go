package live

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/fault"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/scenarios"
)

// rollbackTimeout is the least time that a rollback waits for its proof, where no scenario says how long.
const rollbackTimeout = time.Minute

// RollBack undoes a fault that only its plan describes. The config needs no scenario and no objects, and
// the state file only for the values that a custom fault's probes saved.
func RollBack(ctx context.Context, config Config, plan experiment.Plan) (evidence.Proof, error) {
	p, err := readPlan(plan)
	if err != nil {
		return evidence.Proof{}, err
	}
	env, err := Open(config, scenarios.Scenario{})
	if err != nil {
		return evidence.Proof{}, err
	}
	defer env.Close()
	env.store.locked(func(s *state) { s.Ref, s.Instance = p.Namespace, cmp.Or(s.Instance, p.Rig) })
	ctx, cancel := context.WithTimeout(ctx, max(rollbackTimeout, p.Spec.Within.Std()))
	defer cancel()
	return env.Restore(ctx, plan)
}

// ProvedByObservation reports whether the plan's fault has a restored condition, which RollBack cannot check.
func ProvedByObservation(plan experiment.Plan) bool {
	p, err := readPlan(plan)
	return err == nil && p.Spec.Restored != ""
}

func readPlan(plan experiment.Plan) (p fault.Plan, err error) {
	if err := json.Unmarshal(plan, &p); err != nil {
		return p, fmt.Errorf("read the fault's plan: %w", err)
	}
	return p, nil
}
