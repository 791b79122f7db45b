package telemetry

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

func counter(name, unit, description string) metric.Int64Counter {
	c, err := otel.Meter(scope).Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
	if err != nil {
		otel.Handle(err)
	}
	return c
}

func seconds(name, description string) metric.Float64Histogram {
	h, err := otel.Meter(scope).Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600))
	if err != nil {
		otel.Handle(err)
	}
	return h
}

// RecordRun records the metrics of a finished run. Commits and run IDs are not attributes, to keep cardinality low.
func RecordRun(ctx context.Context, run evidence.Run) {
	runs := counter("shakedown.runs", "{run}", "Runs that ended, by verdict.")
	scenarios := counter("shakedown.scenarios", "{scenario}", "Scenarios that ran, by verdict.")
	rollbacks := counter("shakedown.rollbacks.failed", "{rollback}", "Faults that could not be undone.")
	stageTime := seconds("shakedown.stage.duration", "How long a stage took.")
	recovery := seconds("shakedown.recovery.duration", "From the start of restoration until the application settled.")

	with := func(more ...attribute.KeyValue) metric.MeasurementOption {
		return metric.WithAttributes(append(more, projectKey.String(run.Project), sourceKey.String(string(run.Source)))...)
	}
	runs.Add(ctx, 1, with(verdictKey.String(run.Outcome.Verdict.String()), qualifyKey.Bool(run.Outcome.Qualifies)))
	for _, stage := range run.Stages {
		if !stage.Skipped && !stage.Started.IsZero() && !stage.Ended.IsZero() {
			stageTime.Record(ctx, stage.Ended.Sub(stage.Started).Seconds(),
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
			scenarios.Add(ctx, 1, with(name, verdictKey.String(s.Judgement.Verdict.String())))
		}
		if s.Judgement.Recovery != nil && s.Rules.Fault != nil {
			recovery.Record(ctx, s.Judgement.Recovery.Std().Seconds(), with(name, kindKey.String(string(s.Rules.Fault.Kind))))
		}
	}
	// Zero is recorded too, so that an alert on an increase has a series to start from.
	rollbacks.Add(ctx, failedRollbacks, with())
}
