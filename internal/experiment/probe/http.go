package probe

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/scenarios"
)

// Send fails if any one pod does not answer, since a sum over the others would be wrong.
func (e env) Send(ctx context.Context, probe scenarios.HTTPProbe) ([]scenarios.HTTPResponse, error) {
	if e.transport == nil {
		return nil, Failure("its kind sends HTTP, and does not say so in its Reach")
	}
	pods := []Pod{{}}
	if probe.Each.Name != "" {
		pods = e.Pods(probe.Each)
	}
	if len(pods) == 0 {
		return nil, Failure(probe.Each.String() + " has no running pod")
	}
	client := &http.Client{Transport: e.transport, Jar: e.scope, CheckRedirect: sameHost}
	responses := make([]scenarios.HTTPResponse, len(pods))
	var group errgroup.Group
	for i, pod := range pods {
		group.Go(func() error {
			request, err := newRequest(ctx, probe, e.scope)
			if err != nil {
				return err
			}
			if pod.IP != "" {
				request.URL.Host = net.JoinHostPort(pod.IP, cmp.Or(request.URL.Port(), "80"))
			}
			responses[i], err = exchange(client, request)
			responses[i].Pod = pod.Name
			return err
		})
	}
	return responses, group.Wait()
}

const maxRedirects = 10

// sameHost follows a limited number of redirects, and none to another host or port.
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

func exchange(client *http.Client, request *http.Request) (scenarios.HTTPResponse, error) {
	answer, err := client.Do(request)
	if err != nil {
		return scenarios.HTTPResponse{}, err
	}
	defer func() { _ = answer.Body.Close() }()
	body, err := scenarios.ReadAnswer(answer.Body)
	return scenarios.HTTPResponse{Status: answer.StatusCode, Header: answer.Header, Body: body}, err
}
