package lab

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/expr"
	"github.com/shakedown/shakedown/internal/field"
	"github.com/shakedown/shakedown/internal/probe"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

const statusTimeout = 10 * time.Second

// resetWitnesses makes the witnesses count from here.
func (l *Lab) resetWitnesses(ctx context.Context) error {
	status, err := l.rig.Status(ctx, 0)
	if err != nil {
		return err
	}
	return l.change(func(s *state) { s.CallsBefore, l.calls = len(status.Calls), ledger{} })
}

// observeWitnesses counts the calls that really arrived. The rig keeps them all, so a successor's count is whole.
func (l *Lab) observeWitnesses(ctx context.Context) (field.Set, error) {
	l.mu.Lock()
	since := l.state.CallsBefore + len(l.calls)
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := l.rig.Status(ctx, since)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, call := range status.Calls {
		if l.calls, err = l.calls.add(call, l.project.Witnesses[call.Witness]); err != nil {
			return nil, err
		}
	}
	return l.calls.fields(l.project.Witnesses).With("", field.Set{field.GateHolding: field.Bool(status.Holding)}), nil
}

// A ledger lists a pass's calls, without their payloads.
type ledger []entry

type entry struct{ witness, identity, caller string }

func (l ledger) add(call rig.Call, witness scenarios.Witness) (ledger, error) {
	request := probe.Content(call.Body).With("", field.Set{
		"method": field.String(call.Method), "path": field.String(call.Path),
		"query":   probe.Firsts(call.Query, func(name string) string { return name }),
		"headers": probe.Firsts(call.Headers, strings.ToLower),
	})
	// Calls with no identity would all be alike, or all distinct, and either count would be made up.
	identity, err := expr.Eval(witness.Identity, request)
	if err != nil || identity.Native() == nil || identity.Text() == "" {
		return l, verdict.Found(verdict.CallUnidentified, "call %d, to witness %s, has no identity", len(l)+1, call.Witness)
	}
	return append(l, entry{witness: call.Witness, identity: identity.String(), caller: call.Caller}), nil
}

func (l ledger) fields(witnesses map[string]scenarios.Witness) field.Set {
	fields, duplicates := field.Set{}, 0
	for name := range witnesses {
		calls := slices.DeleteFunc(slices.Clone(l), func(e entry) bool { return e.witness != name })
		identities, callers := map[string]bool{}, map[string]bool{}
		for _, call := range calls {
			identities[call.identity], callers[call.caller] = true, true
		}
		duplicates += len(calls) - len(identities)
		fields[field.OfWitness(name, field.Calls)] = field.Int(len(calls))
		fields[field.OfWitness(name, field.Duplicates)] = field.Int(len(calls) - len(identities))
		fields[field.OfWitness(name, field.Callers)] = field.Int(len(callers))
		fields[field.PhysicalCalls], fields[field.DuplicateCalls] = field.Int(len(l)), field.Int(duplicates)
	}
	return fields
}
