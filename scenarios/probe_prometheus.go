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
// name's sum over its labels and pods). With each, it also offers pods, each with its pod, status, error, samples and metrics.
type PrometheusProbe struct {
	URL  string   `json:"url"`
	Each Workload `json:"each,omitzero"`
}

func (p *PrometheusProbe) check(c checker, at path) { c.url(at.To("url"), p.URL) }

func (p *PrometheusProbe) answer() answerSpec {
	if p.Each.Name != "" {
		return answerSpec{name: "a prometheus answer", offers: []string{"samples", "metrics", "pods"}}
	}
	return answerSpec{name: "a prometheus answer", offers: []string{"samples", "metrics"}}
}

func (p *PrometheusProbe) request() *HTTPProbe {
	return &HTTPProbe{Method: http.MethodGet, URL: p.URL, Each: p.Each, Headers: map[string]string{"Accept": "text/plain"}}
}

// Reach implements ProbeKind.
func (p *PrometheusProbe) Reach() ProbeReach { return p.request().Reach() }

// Ask implements ProbeKind. It offers no totals if any pod has no page, since a sum over the others would be wrong.
func (p *PrometheusProbe) Ask(ctx context.Context, env ProbeEnv) (field.Set, error) {
	replies, err := env.Send(ctx, *p.request())
	if err != nil {
		return nil, err
	}
	pages, whole := make([]Reply[[]sample], len(replies)), true
	var all []sample
	for i, r := range replies {
		pages[i] = Reply[[]sample]{Pod: r.Pod, Failure: r.Failure}
		if r.Failure == "" {
			pages[i].Answer, pages[i].Failure = parseMetrics(r.Answer, r.Pod)
		}
		all, whole = append(all, pages[i].Answer...), whole && pages[i].Failure == ""
	}
	if p.Each.Name == "" && !whole {
		return nil, pages[0].Failure
	} else if p.Each.Name == "" {
		return offerSamples(all), nil
	}
	answer := offerReplies(p.Each, pages, func(page []sample) field.Set {
		return offerSamples(page).With("", field.Set{"status": field.Int(http.StatusOK)})
	}, field.Set{"status": field.Int(StatusNoAnswer)})
	if whole {
		answer = answer.With("", offerSamples(all))
	}
	return answer, nil
}

type sample struct {
	*model.Sample
	pod string
}

// offerSamples keeps a sample that is NaN or infinite, since a sum without it would look healthy.
func offerSamples(all []sample) field.Set {
	var samples []field.Value
	sums := field.Set{}
	for _, s := range all {
		name, labels := string(s.Metric[model.MetricNameLabel]), field.Set{}
		for label, value := range s.Metric {
			labels[string(label)] = field.String(string(value))
		}
		delete(labels, model.MetricNameLabel)
		samples = append(samples, field.MapOf(field.Set{
			"name": field.String(name), "labels": field.MapOf(labels), "value": field.Float(float64(s.Value)), "pod": field.String(s.pod),
		}))
		sum, _ := sums[name].Number()
		sums[name] = field.Float(sum + float64(s.Value))
	}
	return field.Set{"samples": field.ListOf(samples), "metrics": field.MapOf(sums)}
}

func parseMetrics(r HTTPResponse, pod string) (samples []sample, _ ProbeFailure) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(r.Body))
	if r.Status != http.StatusOK || err != nil {
		return nil, "its answer is not a metrics page"
	}
	for _, name := range names(families) {
		family, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families[name])
		if err != nil {
			return nil, "its answer has a metric of an unknown type"
		}
		for _, s := range family {
			samples = append(samples, sample{s, pod})
		}
	}
	return samples, ""
}
