package probe

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/scenarios"
)

type response struct {
	pod    string
	status int
	header http.Header
	body   []byte
}

func (p *Prober) http(ctx context.Context, transport http.RoundTripper, probe scenarios.HTTPProbe, scope *Scope) (field.Set, error) {
	responses, err := p.send(ctx, transport, probe, scope)
	if err != nil {
		return nil, err
	}
	pods := make([]field.Value, len(responses))
	for i, r := range responses {
		answer := Content(r.body).With("", field.Set{"status": field.Int(r.status), "headers": firstValues(r.header)})
		if probe.Each.Name == "" {
			return answer, nil
		}
		answer["pod"] = field.String(r.pod)
		pods[i] = field.MapOf(answer)
	}
	return field.Set{"pods": field.ListOf(pods)}, nil
}

// firstValues offers headers as a map from each name, in lower case, to its first value.
func firstValues(headers http.Header) field.Value {
	firsts := map[string]string{}
	for name, all := range headers {
		if len(all) > 0 {
			firsts[strings.ToLower(name)] = all[0]
		}
	}
	value, _ := field.Of(firsts)
	return value
}

// send asks the Service, or every pod. One silent pod fails the probe: a sum over the rest would be a wrong sum.
func (p *Prober) send(ctx context.Context, transport http.RoundTripper, probe scenarios.HTTPProbe, scope *Scope) ([]response, error) {
	pods := []Pod{{}}
	if probe.Each.Name != "" {
		if pods = p.namespace.Pods(probe.Each); len(pods) == 0 {
			return nil, Failure(probe.Each.String() + " has no running pod")
		}
	}
	client := &http.Client{Transport: transport, Jar: scope, CheckRedirect: sameHost}
	responses := make([]response, len(pods))
	var group errgroup.Group
	for i, pod := range pods {
		group.Go(func() error {
			request, err := newRequest(ctx, probe, scope)
			if err != nil {
				return err
			}
			if pod.IP != "" {
				request.URL.Host = net.JoinHostPort(pod.IP, cmp.Or(request.URL.Port(), "80"))
			}
			responses[i], err = exchange(client, request)
			responses[i].pod = pod.Name
			return err
		})
	}
	return responses, group.Wait()
}

const maxRedirects = 10

// sameHost keeps an application from sending the harness elsewhere, or round in circles.
func sameHost(next *http.Request, via []*http.Request) error {
	switch {
	case !strings.EqualFold(address(next.URL), address(via[0].URL)):
		return http.ErrUseLastResponse
	case len(via) > maxRedirects:
		return Rejection{Want: fmt.Sprintf("at most %d redirects", maxRedirects), Got: "a redirect loop"}
	}
	return nil
}

// address spells out the usual port, which a redirect may add or drop.
func address(u *url.URL) string { return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")) }

func newRequest(ctx context.Context, probe scenarios.HTTPProbe, scope *Scope) (*http.Request, error) {
	fill := scope.filler()
	var body, contentType string
	if probe.JSON != nil {
		body, contentType = fill.json(*probe.JSON).String(), "application/json"
	} else if probe.Form != nil {
		form := url.Values{}
		for name, value := range probe.Form {
			form.Set(name, fill.text(value, nil))
		}
		body, contentType = form.Encode(), "application/x-www-form-urlencoded"
	}
	request, err := http.NewRequestWithContext(ctx, probe.Method, fill.url(probe.URL), strings.NewReader(body))
	if err != nil {
		return nil, cmp.Or(fill.err, error(Failure("its URL is not valid once its values are filled in")))
	}
	for name, values := range telemetry.Headers(ctx) {
		request.Header[name] = values
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	for name, value := range probe.Headers {
		request.Header.Set(name, fill.text(value, nil))
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request, fill.err
}

func exchange(client *http.Client, request *http.Request) (response, error) {
	answer, err := client.Do(request)
	if err != nil {
		return response{}, err
	}
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(answer.Body, MaxAnswer+1))
	if len(body) > MaxAnswer {
		return response{}, ErrTooLong
	}
	return response{status: answer.StatusCode, header: answer.Header, body: body}, err
}

// ErrTooLong refuses an answer, since its first part alone could give a wrong field.
var ErrTooLong = Failure(fmt.Sprintf("its answer is longer than %d MiB", MaxAnswer>>20))
