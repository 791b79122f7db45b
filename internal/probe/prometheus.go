package probe

import (
	"bytes"
	"context"
	"maps"
	"math"
	"net/http"
	"slices"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/shakedown/shakedown/internal/field"
	"github.com/shakedown/shakedown/scenarios"
)

type sample struct {
	Name   string       `json:"name"`
	Labels model.Metric `json:"labels"`
	Value  float64      `json:"value"`
	Pod    string       `json:"pod"`
}

func (p *Prober) prometheus(ctx context.Context, transport http.RoundTripper, probe scenarios.PrometheusProbe, scope *Scope) (field.Set, error) {
	page := scenarios.HTTPProbe{Method: http.MethodGet, URL: probe.URL, Each: probe.Each, Headers: map[string]string{"Accept": "text/plain"}}
	responses, err := p.send(ctx, transport, page, scope)
	if err != nil {
		return nil, err
	}
	samples, sums := []sample{}, map[string]float64{}
	for _, r := range responses {
		found, err := parseMetrics(r)
		if err != nil {
			return nil, err
		}
		samples = append(samples, found...)
	}
	for _, s := range samples {
		sums[s.Name] += s.Value
	}
	all, _ := field.Of(samples)
	metrics, err := field.Of(sums)
	return field.Set{"samples": all, "metrics": metrics}, err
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
			// JSON has no NaN, and an empty summary's quantiles are no measurement anyway.
			if value := float64(s.Value); !math.IsNaN(value) && !math.IsInf(value, 0) {
				name := string(s.Metric[model.MetricNameLabel])
				delete(s.Metric, model.MetricNameLabel)
				samples = append(samples, sample{Name: name, Labels: s.Metric, Value: value, Pod: r.pod})
			}
		}
	}
	return samples, nil
}
