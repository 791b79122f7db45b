package runner

import (
	"context"
	"slices"

	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// review checks the lock against the operator's reviewers, and fills in who signed.
func (r *Run) review(loaded *project.Loaded, settings home.Settings, into *evidence.Contract) (verdict.Findings, error) {
	if r.Request.Draft || r.Request.Rehearse {
		return nil, nil
	}
	name := loaded.Project.Name
	newest, err := r.machine.Home.Serial(name)
	if err != nil {
		return nil, err
	}
	review, findings := contract.Check(loaded.Lock, loaded.Contract, settings.Reviewers, max(newest, settings.MinSerial[name]))
	if len(findings) > 0 {
		return findings, nil
	}
	into.Reviewer, into.ReviewerKey, into.Serial = review.Reviewer, review.Fingerprint, review.Serial
	return nil, r.machine.Home.RaiseSerial(name, review.Serial)
}

// routed refuses egress before any command runs, where the cluster will have no use for it.
func (r *Run) routed(ctx context.Context, p scenarios.Project) verdict.Findings {
	if len(p.Egress) == 0 {
		return nil
	}
	if provider, _, _ := r.machine.Choose(ctx, r.Request.Provider); provider != Native {
		return nil
	}
	return verdict.Findings{verdict.Found(verdict.EgressRefused, "a native cluster has no route out")}
}

// permitted checks what the project asks of the operator.
func permitted(p scenarios.Project, settings home.Settings) verdict.Findings {
	var findings verdict.Findings
	for i, host := range p.Egress {
		if !slices.Contains(settings.Egress, host) {
			findings = append(findings, verdict.Found(verdict.EgressRefused, "the operator's settings do not allow egress host %d", i+1))
		}
	}
	if _, missing := operatorSecrets(p, settings); len(missing) > 0 {
		findings = append(findings, verdict.Found(verdict.SecretMissing, "the operator's secret %s is not set, or cannot be read", missing[0]))
	}
	return findings
}

// operatorSecrets reads the operator's secrets that the project names, and lists those that it cannot.
func operatorSecrets(p scenarios.Project, settings home.Settings) (values map[string]string, missing []string) {
	values = map[string]string{}
	for _, keys := range p.Secrets {
		for _, source := range keys {
			if source.Operator == "" {
				continue
			}
			if value, err := settings.Secrets[source.Operator].Read(); err == nil {
				values[source.Operator] = value
			} else {
				missing = append(missing, source.Operator)
			}
		}
	}
	slices.Sort(missing)
	return values, missing
}
