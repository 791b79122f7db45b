package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/netutil"
	"golang.org/x/net/proxy"

	"github.com/shakedown/shakedown/internal/host/relay"
)

const (
	// maxConnections keeps a command from using up the harness's descriptors.
	maxConnections = 256
	dialTimeout    = 30 * time.Second
)

// A gateway is the HTTP proxy through which a confined command reaches the outside.
type gateway struct {
	policy policy
	// upstream is the host's own proxy for a URL, if it has one.
	upstream func(*url.URL) (*url.URL, error)
	dial     func(ctx context.Context, network, address string) (net.Conn, error)
}

func newGateway(denied []string) *gateway {
	return &gateway{
		policy:   policy{denied: denied, lookup: net.DefaultResolver.LookupNetIP, local: localNetworks},
		upstream: httpproxy.FromEnvironment().ProxyFunc(),
		dial:     (&net.Dialer{Timeout: dialTimeout}).DialContext,
	}
}

// serve answers on the listener until ctx ends.
func (g *gateway) serve(ctx context.Context, listener net.Listener) {
	quiet := log.New(io.Discard, "", 0)
	direct := &http.Transport{DialContext: g.dialChecked, DisableCompression: true}
	proxied := &http.Transport{DialContext: g.dial, DisableCompression: true, Proxy: func(r *http.Request) (*url.URL, error) { return g.upstream(r.URL) }}
	defer direct.CloseIdleConnections()
	defer proxied.CloseIdleConnections()

	handle := func(w http.ResponseWriter, r *http.Request) {
		target := r.URL
		if r.Method == http.MethodConnect {
			target = &url.URL{Scheme: "https", Host: r.URL.Host}
		}
		via, err := g.route(r.Context(), target)
		switch {
		case err != nil:
			fail(w, r, err)
		case r.Method == http.MethodConnect:
			g.tunnel(ctx, w, r, via)
		default:
			proxy := httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: direct, ErrorHandler: fail, ErrorLog: quiet}
			if via != nil {
				proxy.Transport = proxied
			}
			proxy.ServeHTTP(w, r)
		}
	}
	server := &http.Server{Handler: http.HandlerFunc(handle), ReadHeaderTimeout: time.Minute, ErrorLog: quiet}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(netutil.LimitListener(listener, maxConnections))
}

// route returns the host's proxy for a target, or nil if dialChecked should check and dial it directly.
func (g *gateway) route(ctx context.Context, target *url.URL) (*url.URL, error) {
	via, err := g.upstream(target)
	if err != nil {
		return nil, errors.New("the host's proxy settings are malformed")
	}
	if via != nil {
		// Behind a proxy, outside names often resolve only on the proxy, so a failed lookup is not an error.
		if _, err := g.policy.resolve(ctx, target.Hostname()); errors.Is(err, errRefused) {
			return nil, err
		}
	}
	return via, nil
}

// dialChecked connects to the exact addresses that the policy allowed, which prevents DNS rebinding.
func (g *gateway) dialChecked(ctx context.Context, network, address string) (net.Conn, error) {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := g.policy.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, ip := range addresses {
		var conn net.Conn
		if conn, err = g.dial(ctx, network, net.JoinHostPort(ip.String(), port)); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (g *gateway) tunnel(ctx context.Context, w http.ResponseWriter, r *http.Request, via *url.URL) {
	var far net.Conn
	var err error
	if via == nil {
		far, err = g.dialChecked(ctx, "tcp", r.URL.Host)
	} else {
		far, err = g.dialThrough(ctx, via, r.URL.Host)
	}
	if err != nil {
		fail(w, r, err)
		return
	}
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = far.Close()
		return
	}
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	_, _ = far.Write(early)
	relay.Join(ctx, near, far)
}

func fail(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if errors.Is(err, errRefused) {
		status = http.StatusForbidden
	}
	http.Error(w, "shakedown sandbox: "+err.Error(), status)
}

// dialThrough opens a tunnel through the host's proxy, whose credentials stay on this side of the sandbox.
func (g *gateway) dialThrough(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	defaultPort, isHTTP := map[string]string{"http": "80", "https": "443"}[via.Scheme]
	if !isHTTP {
		socks, err := proxy.FromURL(via, &net.Dialer{Timeout: dialTimeout})
		if err != nil {
			return nil, err
		}
		return socks.Dial("tcp", address)
	}
	conn, err := g.dial(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPort)))
	if err != nil {
		return nil, err
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname(), MinVersion: tls.VersionTLS12})
	}
	if err := connect(conn, via.User, address); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the host's proxy: %w", err)
	}
	return conn, nil
}

func connect(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	_ = conn.SetDeadline(time.Now().Add(dialTimeout))
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(byteByByte{conn}), request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	return conn.SetDeadline(time.Time{})
}

// byteByByte keeps a buffered reader from swallowing the first bytes of a tunnel.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }
