package scenarios

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// A role is the job that a probe has.
type role int

const (
	acting role = iota
	starting
	observing
)

const maxRepeat = 100_000

var (
	placeholder = regexp.MustCompile(`\$\{([^}]*)(\}?)`)
	methods     = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
)

// probes checks a sequence. Each may use the values saved so far, and adds its own.
func (c checker) probes(at path, probes []Probe, role role, saved map[string]bool) {
	for i := range probes {
		c.probe(at.Item(i), &probes[i], role, saved)
	}
}

func (c checker) probe(at path, p *Probe, role role, saved map[string]bool) {
	c.oneOf(at, map[string]bool{"http": p.HTTP != nil, "exec": p.Exec != nil, "prometheus": p.Prometheus != nil})
	c.request(at, p)
	c.placeholders(at, p, saved)
	if !c.Has(at.To("timeout")) {
		p.Timeout = Duration(30 * time.Second)
		if role == observing {
			p.Timeout = Duration(3 * time.Second)
		}
	}
	c.positive(at.To("timeout"), p.Timeout)

	answer, offers, succeeds := answerOf(p)
	if p.OK != "" {
		c.over(at.To("ok"), p.OK, answer, offers)
	} else if role != observing {
		p.OK = succeeds
	}
	if p.Repeat != nil {
		c.repeat(at.To("repeat"), *p.Repeat, role)
		answer = "a stream's answer"
		offers = []string{"requests", "errors", "latency_ms.p50", "latency_ms.p90", "latency_ms.p95", "latency_ms.p99", "latency_ms.max"}
	}
	for name, source := range p.Fields {
		c.fieldName(at.To("fields", name), name)
		c.over(at.To("fields", name), source, answer, offers)
	}
	for name, source := range p.Save {
		if !identifier.MatchString(name) || name == "unique" || name == "secrets" {
			c.Report(at.To("save", name), "%q cannot name a saved value; use letters, digits and underscores, and neither unique nor secrets", name)
		}
		c.over(at.To("save", name), source, answer, offers)
		saved[name] = true
	}
}

// answerOf describes a probe's answer: what to call it, what it offers, and what counts as success.
func answerOf(p *Probe) (name string, offers []string, succeeds string) {
	switch {
	case p.HTTP != nil && p.HTTP.Each != Workload{}:
		return "an http answer with each", []string{"pods"}, "pods.all(p, p.status < 400)"
	case p.HTTP != nil:
		return "an http answer", []string{"status", "headers", "text", "body"}, "status < 400"
	case p.Exec != nil:
		return "an exec answer", []string{"exit_code", "text", "body"}, "exit_code == 0"
	case p.Prometheus != nil:
		return "a prometheus answer", []string{"samples", "metrics"}, ""
	}
	return "", nil, ""
}

func (c checker) request(at path, p *Probe) {
	if h := p.HTTP; h != nil {
		c.url(at.To("http", "url"), h.URL)
		c.headers(at.To("http", "headers"), h.Headers)
		if h.JSON != nil && h.Form != nil {
			c.Report(at.To("http", "form"), "json and form exclude each other; keep one")
		}
		usual := http.MethodGet
		if h.JSON != nil || len(h.Form) > 0 {
			usual = http.MethodPost
		}
		h.Method = cmp.Or(strings.ToUpper(h.Method), usual)
		c.known(at.To("http", "method"), "method", h.Method, methods)
	}
	if p.Exec != nil && len(p.Exec.Command) == 0 {
		c.Report(at.To("exec", "command"), "there is no command; give the program and its arguments, such as [redis-cli, ping]")
	}
	if p.Prometheus != nil {
		c.url(at.To("prometheus", "url"), p.Prometheus.URL)
	}
}

// url insists on a literal, short host, so that neither the file nor an answer can aim a probe elsewhere.
func (c checker) url(at path, text string) {
	const remedy = "name a Service of the application by its short name, such as http://api:8080/jobs"
	_, rest, _ := strings.Cut(text, "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	parsed, err := url.Parse(placeholder.ReplaceAllString(text, "x"))
	switch {
	case strings.Contains(rest, "${") || strings.HasPrefix(text, "${"):
		c.Report(at, "the host comes from a ${…} value, so the probe could leave the namespace; %s", remedy)
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "":
		c.Report(at, "this is not an http or https URL; %s", remedy)
	case parsed.User != nil:
		c.Report(at, "the URL holds credentials; send an Authorization header made from ${secrets.NAME.KEY}")
	case !hostLabel.MatchString(parsed.Hostname()) || parsed.Hostname() == "localhost" || parsed.Hostname()[0] <= '9':
		c.Report(at, "the host %q would leave the experiment's namespace; %s", parsed.Hostname(), remedy)
	}
}

func (c checker) headers(at path, headers map[string]string) {
	seen := map[string]bool{}
	for _, name := range names(headers) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(headers[name]) {
			c.Report(at.To(name), "this is not a valid HTTP header; remove spaces from its name and line breaks from its value")
		}
		if seen[strings.ToLower(name)] {
			c.Report(at.To(name), "duplicate header, in another case; keep one of them")
		}
		seen[strings.ToLower(name)] = true
	}
}

func (c checker) repeat(at path, repeat Repeat, role role) {
	if role != starting {
		c.Report(at, "only a start probe can repeat; remove this key")
	}
	if repeat.Count < 1 || repeat.Count > maxRepeat {
		c.Report(at.To("count"), "%d requests make no stream; write a count from 1 to %d", repeat.Count, maxRepeat)
	}
	c.positive(at.To("every"), repeat.Every)
}

func (c checker) placeholders(at path, p *Probe, saved map[string]bool) {
	usable := append(slices.Collect(maps.Keys(saved)), "unique")
	for secret, keys := range c.project.Secrets {
		for key := range keys {
			usable = append(usable, "secrets."+secret+"."+key)
		}
	}
	strictyaml.Walk(Probe{HTTP: p.HTTP, Exec: p.Exec, Prometheus: p.Prometheus}, func(place strictyaml.Place) bool {
		check := func(text string) string {
			for _, use := range placeholder.FindAllStringSubmatch(text, -1) {
				switch name := use[1]; {
				case use[2] == "":
					c.Report(at.To(place.Path...), "a ${ is never closed; add the }")
				case !slices.Contains(usable, name):
					c.Report(at.To(place.Path...), "nothing before this probe saves ${%s} (for a shell variable, drop the braces); %s", name, strictyaml.Suggest(name, usable))
				}
			}
			return text
		}
		switch value := place.Value.Interface().(type) {
		case string:
			check(value)
		case field.Value:
			value.MapStrings(check)
		}
		return true
	})
}
