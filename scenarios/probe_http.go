package scenarios

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/shakedown/shakedown/internal/model/field"
)

// An HTTPProbe sends a request. Its answer offers status, headers, text and body. With each, it offers pods: a list of
// such answers, each with its pod's name as pod, and an error that is empty unless the pod gave no answer.
type HTTPProbe struct {
	URL string `json:"url"`
	// Method defaults to POST with a json or form body, and to GET without.
	Method  string            `json:"method,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	JSON    *field.Value      `json:"json,omitempty"`
	Form    map[string]string `json:"form,omitempty"`
	// Each asks every running pod of a workload, on the URL's port.
	Each Workload `json:"each,omitzero"`
	// HTTP2 rules HTTP/1 out. It is needed only where a port answers HTTP/1 with an error.
	HTTP2 bool `json:"http2,omitempty"`
}

// An HTTPResponse is a whole response.
type HTTPResponse struct {
	Status int
	Header http.Header
	Body   []byte
}

func (h *HTTPProbe) check(c checker, at path) {
	c.url(at.To("url"), h.URL)
	c.headers(at.To("headers"), h.Headers)
	if h.JSON != nil && h.Form != nil {
		c.Report(at.To("form"), "json and form exclude each other; keep one")
	}
	usual := http.MethodGet
	if h.JSON != nil || len(h.Form) > 0 {
		usual = http.MethodPost
	}
	h.Method = cmp.Or(strings.ToUpper(h.Method), usual)
	c.known(at.To("method"), "method", h.Method, []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
}

func (h *HTTPProbe) answer() answerSpec {
	if h.Each != (Workload{}) {
		return answerSpec{"an http answer with each", []string{"pods"}, "pods.all(p, p.status < 400)"}
	}
	return answerSpec{"an http answer", []string{"status", "headers", "text", "body"}, "status < 400"}
}

var origin = regexp.MustCompile(`(?i)^https?://[a-z][a-z0-9-]*(:[0-9]+)?($|[/?#])`)

// Reach implements ProbeKind.
func (h *HTTPProbe) Reach() ProbeReach {
	reach := ProbeReach{Each: h.Each, OverHTTP: true, HTTP2: h.HTTP2}
	parsed, err := url.Parse(origin.FindString(h.URL))
	if err != nil || parsed.Hostname() == "localhost" || h.Each.Name != "" {
		return reach // check has reported the URL, or the pods are asked directly
	}
	port, err := strconv.Atoi(parsed.Port())
	if err != nil {
		port = map[string]int{"http": 80, "https": 443}[parsed.Scheme]
	}
	reach.Service, reach.ServiceKey = Address{Host: parsed.Hostname(), Port: port}, "url"
	return reach
}

// Ask implements ProbeKind.
func (h *HTTPProbe) Ask(ctx context.Context, env ProbeEnv) (field.Set, error) {
	replies, err := env.Send(ctx, *h)
	if err != nil {
		return nil, err
	}
	return offerReplies(h.Each, replies, func(r HTTPResponse) field.Set {
		return content(r.Body).With("", field.Set{"status": field.Int(r.Status), "headers": firstValues(r.Header)})
	}, field.Set{"status": field.Int(StatusNoAnswer)}), nil
}

// firstValues offers the first value of each header, under its name in lower case.
func firstValues(header http.Header) field.Value {
	firsts := map[string]string{}
	for name, values := range header {
		if len(values) > 0 {
			firsts[strings.ToLower(name)] = values[0]
		}
	}
	headers, _ := field.Of(firsts) // strings always encode
	return headers
}

// url requires a literal, short host name, so that neither the file nor an answer can aim a probe outside the namespace.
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
	case !isServiceName(parsed.Hostname()):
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
