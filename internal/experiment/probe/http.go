package probe

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/shakedown/shakedown/internal/model/template"
	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/internal/rig/sender"
	"github.com/shakedown/shakedown/scenarios"
)

func (e env) Send(ctx context.Context, probe scenarios.HTTPProbe) ([]scenarios.Reply[scenarios.HTTPResponse], error) {
	client := &http.Client{Transport: e.transport, Jar: e.scope, CheckRedirect: sameHost}
	return askEach(e, probe.Each, func(pod Pod) (scenarios.HTTPResponse, error) {
		request, err := newRequest(ctx, probe, e.filler())
		if err != nil {
			return scenarios.HTTPResponse{}, unsent{err}
		}
		aim(request, pod)
		return exchange(client, request)
	})
}

// aim sends a request to a pod, if there is one, in place of the URL's Service.
func aim(request *http.Request, pod Pod) {
	if _, port, _ := net.SplitHostPort(sender.Address(request.URL)); pod.IP != "" {
		request.URL.Host = net.JoinHostPort(pod.IP, port)
	}
}

const maxRedirects = 10

// sameHost follows a limited number of redirects, and none to another host or port.
func sameHost(next *http.Request, via []*http.Request) error {
	switch {
	case !strings.EqualFold(sender.Address(next.URL), sender.Address(via[0].URL)):
		return http.ErrUseLastResponse
	case len(via) > maxRedirects:
		return Rejection{Want: fmt.Sprintf("at most %d redirects", maxRedirects), Got: "a redirect loop"}
	}
	return nil
}

func newRequest(ctx context.Context, probe scenarios.HTTPProbe, fill *template.Filler) (*http.Request, error) {
	var body, contentType string
	if probe.JSON != nil {
		body, contentType = fill.JSON(*probe.JSON).String(), "application/json"
	} else if probe.Form != nil {
		form := url.Values{}
		for name, value := range probe.Form {
			form.Set(name, fill.Text(value))
		}
		body, contentType = form.Encode(), "application/x-www-form-urlencoded"
	}
	request, err := http.NewRequestWithContext(ctx, probe.Method, fill.URL(probe.URL), strings.NewReader(body))
	if err != nil {
		return nil, cmp.Or(fill.Err, error(Failure("its URL is not valid once its values are filled in")))
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	setHeaders(request, probe.Headers, fill)
	return request, fill.Err
}

func setHeaders(request *http.Request, headers map[string]string, fill *template.Filler) {
	for name, values := range telemetry.Headers(request.Context()) {
		request.Header[name] = values
	}
	for name, value := range headers {
		request.Header.Set(name, fill.Text(value))
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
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
