package sandbox

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shakedown/shakedown/internal/host/relay"
)

// fakePolicy knows a made-up network, and sends nothing anywhere.
func fakePolicy() policy {
	names := map[string][]string{
		"registry.test": {"203.0.113.1"}, "mirror.test": {"10.1.2.3"},
		"temporal.test": {"203.0.113.7"}, "alias.test": {"203.0.113.7"},
		"home.test": {"127.0.0.1"}, "both.test": {"203.0.113.1", "::1"},
	}
	return policy{
		denied: []string{"Temporal.test:7233", "unresolved.test", "[2001:db8::7]:7233"},
		local: func() ([]netip.Prefix, error) {
			return []netip.Prefix{netip.MustParsePrefix("192.0.2.5/32"), netip.MustParsePrefix("198.51.100.1/24")}, nil
		},
		lookup: func(_ context.Context, _, name string) (addresses []netip.Addr, _ error) {
			if ip, err := netip.ParseAddr(name); err == nil {
				return []netip.Addr{ip}, nil
			}
			for _, ip := range names[name] {
				addresses = append(addresses, netip.MustParseAddr(ip))
			}
			if addresses == nil {
				return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
			}
			return addresses, nil
		},
	}
}

func TestPolicy(t *testing.T) {
	p := fakePolicy()
	for _, name := range []string{"registry.test", "mirror.test", "192.0.2.6", "2001:db8::8"} {
		if _, err := p.resolve(t.Context(), name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, name := range []string{
		"", "localhost", "a.localhost.", "127.8.8.8", "::1", "::ffff:127.0.0.1", "0.0.0.0", "::", "0.1.2.3", "2130706433", "0x7f.1",
		"home.test", "both.test", "169.254.7.7", "fe80::7%eth0", "224.0.0.7", "192.0.2.5", "::ffff:192.0.2.5", "198.51.100.9",
		"temporal.test", "TEMPORAL.test.", "alias.test", "203.0.113.7", "2001:db8::7", "unresolved.test",
	} {
		if _, err := p.resolve(t.Context(), name); !errors.Is(err, errRefused) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestLocalNetworksHoldEveryAddress(t *testing.T) {
	networks, err := localNetworks()
	must(t, err)
	addresses, err := net.InterfaceAddrs()
	must(t, err)
	for _, address := range addresses {
		ip := netip.MustParsePrefix(address.String()).Addr()
		if !slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(ip) }) {
			t.Errorf("%s is not in %s", ip, networks)
		}
	}
}

// fakeWorld serves a gateway whose every connection ends at one of the test's own servers.
func fakeWorld(t *testing.T, upstream *url.URL, servers map[string]*httptest.Server) (get func(string) string) {
	g := &gateway{
		policy:   fakePolicy(),
		upstream: func(*url.URL) (*url.URL, error) { return upstream, nil },
		dial: func(_ context.Context, network, address string) (net.Conn, error) {
			if server, ok := servers[address]; ok {
				return net.Dial(network, server.Listener.Addr().String())
			}
			t.Errorf("the gateway dialled %s", address)
			return nil, errors.New("unreachable")
		},
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go g.serve(t.Context(), listener)
	client := &http.Client{Transport: &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()}),
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, // The test server's certificate names other hosts.
	}}
	return func(target string) string {
		response, err := client.Get(target)
		if err != nil {
			return err.Error()
		}
		defer func() { _ = response.Body.Close() }()
		body, _ := io.ReadAll(response.Body)
		return response.Status + " " + string(body)
	}
}

func echo(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Host+r.URL.Path) }

func expect(t *testing.T, get func(string) string, answers map[string]string) {
	t.Helper()
	for target, want := range answers {
		if got := get(target); !strings.Contains(got, want) {
			t.Errorf("%s: want %q, got %q", target, want, got)
		}
	}
}

func TestGatewayDialsWhatItJudged(t *testing.T) {
	plain, secure := httptest.NewServer(http.HandlerFunc(echo)), httptest.NewTLSServer(http.HandlerFunc(echo))
	defer plain.Close()
	defer secure.Close()
	expect(t, fakeWorld(t, nil, map[string]*httptest.Server{"203.0.113.1:80": plain, "203.0.113.1:443": secure}), map[string]string{
		"http://registry.test/a":  "200 OK registry.test/a",
		"https://registry.test/b": "200 OK registry.test/b",
		"http://alias.test:8233/": "Forbidden",
		"https://home.test/":      "Forbidden",
		"https://unknown.test/":   "Bad Gateway",
	})
}

func TestGatewayUsesTheHostsProxy(t *testing.T) {
	secure := httptest.NewTLSServer(http.HandlerFunc(echo))
	defer secure.Close()
	var asked sync.Map
	corporate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.Host, true)
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic YWRhOnNlY3JldA==":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			echo(w, r)
		default:
			far, err := net.Dial("tcp", secure.Listener.Addr().String())
			near, _, hijacking := http.NewResponseController(w).Hijack()
			if err := errors.Join(err, hijacking); err != nil {
				t.Error(err)
				return
			}
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
			relay.Join(t.Context(), near, far)
		}
	}))
	defer corporate.Close()
	via := &url.URL{Scheme: "http", Host: "localhost:3128", User: url.UserPassword("ada", "secret")}
	expect(t, fakeWorld(t, via, map[string]*httptest.Server{via.Host: corporate}), map[string]string{
		"http://known-to-the-proxy.test/a":  "200 OK known-to-the-proxy.test/a",
		"https://known-to-the-proxy.test/b": "200 OK known-to-the-proxy.test/b",
		"http://home.test/":                 "Forbidden",
		"https://unresolved.test/":          "Forbidden",
	})
	for host := range asked.Range {
		if !strings.HasPrefix(host.(string), "known-to-the-proxy.test") {
			t.Errorf("the host's proxy was asked for %s", host)
		}
	}
}
