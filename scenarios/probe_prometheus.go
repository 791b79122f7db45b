package scenarios

import (
	"bytes"
	"context"
	"net/http"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A PrometheusProbe reads a metrics page. Its answer offers samples (each with name, labels, value and pod) and metrics (each
// name's sum over its labels and pods).
type PrometheusProbe struct {
	URL  string   `json:"url"`
	Each Workload `json:"each,omitzero"`
}

func (p *PrometheusProbe) check(c checker, at path) { c.url(at.To("url"), p.URL) }

func (*PrometheusProbe) answer() answerSpec {
	return answerSpec{name: "a prometheus answer", offers: []string{"samples", "metrics"}}
}

func (p *PrometheusProbe) request() *HTTPProbe {
	return &HTTPProbe{Method: http.MethodGet, URL: p.URL, Each: p.Each, Headers: map[string]string{"Accept": "text/plain"}}
}

// Reach implements ProbeKind.
func (p *PrometheusProbe) Reach() ProbeReach { return p.request().Reach() }

// Ask implements ProbeKind. It keeps a sample that is NaN or infinite, since a sum without it would look healthy.
func (p *PrometheusProbe) Ask(ctx context.Context, env ProbeEnv) (field.Set, error) {
	responses, err := env.Send(ctx, *p.request())
	if err != nil {
		return nil, err
	}
	var samples []field.Value
	sums := field.Set{}
	for _, r := range responses {
		page, err := parseMetrics(r)
		if err != nil {
			return nil, err
		}
		for _, s := range page {
			name, labels := string(s.Metric[model.MetricNameLabel]), field.Set{}
			for label, value := range s.Metric {
				labels[string(label)] = field.String(string(value))
			}
			delete(labels, model.MetricNameLabel)
			samples = append(samples, field.MapOf(field.Set{
				"name": field.String(name), "labels": field.MapOf(labels), "value": field.Float(float64(s.Value)), "pod": field.String(r.Pod),
			}))
			sum, _ := sums[name].Number()
			sums[name] = field.Float(sum + float64(s.Value))
		}
	}
	return field.Set{"samples": field.ListOf(samples), "metrics": field.MapOf(sums)}, nil
}

func parseMetrics(r HTTPResponse) (samples model.Vector, err error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(r.Body))
	if r.Status != http.StatusOK || err != nil {
		return nil, ProbeFailure("its answer is not a metrics page")
	}
	for _, name := range names(families) {
		family, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families[name])
		if err != nil {
			return nil, ProbeFailure("its answer has a metric of an unknown type")
		}
		samples = append(samples, family...)
	}
	return samples, nil
}
