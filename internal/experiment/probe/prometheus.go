package probe

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

// A sample may be NaN or infinite. It is kept, since a sum without it would look healthy.
type sample struct {
	name, pod string
	labels    model.Metric
	value     float64
}

func (s sample) offer() field.Value {
	labels := map[string]field.Value{}
	for name, value := range s.labels {
		labels[string(name)] = field.String(string(value))
	}
	return field.MapOf(field.Set{"name": field.String(s.name), "labels": field.MapOf(labels), "value": field.Float(s.value), "pod": field.String(s.pod)})
}

func (p *Prober) prometheus(ctx context.Context, transport http.RoundTripper, probe scenarios.PrometheusProbe, scope *Scope) (field.Set, error) {
	page := scenarios.HTTPProbe{Method: http.MethodGet, URL: probe.URL, Each: probe.Each, Headers: map[string]string{"Accept": "text/plain"}}
	responses, err := p.send(ctx, transport, page, scope)
	if err != nil {
		return nil, err
	}
	var samples []field.Value
	sums := map[string]field.Value{}
	for _, r := range responses {
		found, err := parseMetrics(r)
		if err != nil {
			return nil, err
		}
		for _, s := range found {
			samples = append(samples, s.offer())
			sum, _ := sums[s.name].Number()
			sums[s.name] = field.Float(sum + s.value)
		}
	}
	return field.Set{"samples": field.ListOf(samples), "metrics": field.MapOf(sums)}, nil
}

func parseMetrics(r response) ([]sample, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(r.body))
	if r.status != http.StatusOK || err != nil {
		return nil, Failure("its answer is not a metrics page")
	}
	var samples []sample
	for _, name := range slices.Sorted(maps.Keys(families)) {
		vector, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families[name])
		if err != nil {
			return nil, Failure("its answer has a metric of an unknown type")
		}
		for _, s := range vector {
			name := string(s.Metric[model.MetricNameLabel])
			delete(s.Metric, model.MetricNameLabel)
			samples = append(samples, sample{name: name, pod: r.pod, labels: s.Metric, value: float64(s.Value)})
		}
	}
	return samples, nil
}
