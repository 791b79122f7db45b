package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

type instruments struct {
	runs, scenarios, failedRollbacks metric.Int64Counter
	stageTime, recovery              metric.Float64Histogram
}

func newInstruments() (instruments, error) {
	meter := otel.Meter(scope)
	var errs []error
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	seconds := func(name, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600))
		errs = append(errs, err)
		return h
	}
	all := instruments{
		runs:            counter("shakedown.runs", "{run}", "Runs that ended, by verdict."),
		scenarios:       counter("shakedown.scenarios", "{scenario}", "Scenarios that ran, by verdict."),
		failedRollbacks: counter("shakedown.rollbacks.failed", "{rollback}", "Faults that could not be undone."),
		stageTime:       seconds("shakedown.stage.duration", "How long a stage took."),
		recovery:        seconds("shakedown.recovery.duration", "From the start of restoration until the application settled."),
	}
	return all, errors.Join(errs...)
}

// RecordRun records the metrics of a finished run. Commits and run IDs are not attributes, to keep cardinality low.
func RecordRun(ctx context.Context, run evidence.Run) {
	m, err := newInstruments()
	if err != nil {
		otel.Handle(err)
		return
	}
	with := func(more ...attribute.KeyValue) metric.MeasurementOption {
		return metric.WithAttributes(append(more, projectKey.String(run.Project), sourceKey.String(string(run.Source)))...)
	}
	m.runs.Add(ctx, 1, with(verdictKey.String(run.Outcome.Verdict.String()), qualifyKey.Bool(run.Outcome.Qualifies)))
	for _, stage := range run.Stages {
		if !stage.Skipped && !stage.Started.IsZero() && !stage.Ended.IsZero() {
			m.stageTime.Record(ctx, stage.Ended.Sub(stage.Started).Seconds(),
				with(stageKey.String(string(stage.Name)), verdictKey.String(stage.Verdict.String())))
		}
	}
	var failedRollbacks int64
	for _, s := range run.Scenarios {
		// A judgement holds the findings of both the experiment and its control.
		for _, f := range s.Judgement.Findings {
			if f.Code == verdict.RollbackFailed {
				failedRollbacks++
			}
		}
		name := scenarioKey.String(s.Rules.Name)
		if s.Experiment != nil {
			m.scenarios.Add(ctx, 1, with(name, verdictKey.String(s.Judgement.Verdict.String())))
		}
		if s.Judgement.Recovery != nil && s.Rules.Fault != nil {
			m.recovery.Record(ctx, s.Judgement.Recovery.Std().Seconds(), with(name, kindKey.String(string(s.Rules.Fault.Kind))))
		}
	}
	// Zero is recorded too, so that an alert on an increase has a series to start from.
	m.failedRollbacks.Add(ctx, failedRollbacks, with())
}
