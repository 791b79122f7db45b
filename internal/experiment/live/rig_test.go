package live

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/proxy"
	"github.com/shakedown/shakedown/internal/rig/sender"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/internal/rig/witness"
	"github.com/shakedown/shakedown/scenarios"
)

// A loopbackRig puts the rig's real proxy, witness and sender behind its controls. It leaves out the taps and the
// cgroups, which need Linux and root.
type loopbackRig struct {
	instance, controls string
	stop               func()
	proxy              *proxy.Proxy
	bank               *witness.Witness
}

// newLoopbackRig leads every address to one application.
func newLoopbackRig(t *testing.T, application string) *loopbackRig {
	bank := witness.New(t.Context(), rig.Witness{Name: "bank", Witness: scenarios.Witness{Identity: "path"}}, witness.Surroundings{})
	r := &loopbackRig{instance: rig.NewToken(), proxy: proxy.New(), bank: bank}
	mux := http.NewServeMux()
	handle(mux, rig.PathIdentify, func(context.Context, struct{}) (string, error) { return r.instance, nil })
	handle(mux, rig.PathStatus, func(context.Context, struct{}) (rig.Status, error) {
		return rig.Status{Holding: r.proxy.Holding(), Witnesses: map[string]rig.Tally{bank.Name: bank.Tally()}}, nil
	})
	var passes sync.Map
	handle(mux, rig.PathRecount, func(_ context.Context, request rig.RecountRequest) (struct{}, error) {
		if _, counted := passes.LoadOrStore(request.Pass, true); !counted {
			bank.Recount()
		}
		return struct{}{}, nil
	})
	handle(mux, rig.PathGate, r.proxy.Gate)
	handle(mux, rig.PathLink, func(_ context.Context, request rig.LinkRequest) (rig.LinkFault, error) { return r.proxy.Fault(request) })
	handle(mux, rig.PathExchange, sender.New(func(context.Context, string) (net.Conn, error) { return net.Dial("tcp", application) }).Exchange)
	mux.HandleFunc(rig.PathTunnel, func(w http.ResponseWriter, request *http.Request) { serveTunnel(w, request, application) })

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch header := request.Header; {
		case request.URL.Path != rig.PathIdentify && header.Get(rig.InstanceHeader) != r.instance:
			w.WriteHeader(http.StatusGone)
		case request.URL.Path != rig.PathIdentify && (header.Get(rig.NamespaceHeader) != testRef.UID || header.Get(rig.TokenHeader) != testToken):
			w.WriteHeader(http.StatusUnauthorized)
		default:
			mux.ServeHTTP(w, request)
		}
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	r.controls, r.stop = server.Listener.Addr().String(), func() { _ = server.Config.Close() }
	t.Cleanup(r.stop)
	return r
}

func handle[In, Out any](mux *http.ServeMux, path string, do func(context.Context, In) (Out, error)) {
	mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := json.NewDecoder(r.Body).Decode(&in)
		if err == nil {
			out, err = do(r.Context(), in)
		}
		_ = rig.WriteReply(w, out, err)
	})
}

func serveTunnel(w http.ResponseWriter, r *http.Request, address string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	context.AfterFunc(r.Context(), func() { _ = conn.Close() })
	go func() { _, _ = io.Copy(conn, r.Body); _ = conn.Close() }()
	for buffer := make([]byte, 4096); err == nil && http.NewResponseController(w).Flush() == nil; {
		var n int
		n, err = conn.Read(buffer)
		_, _ = w.Write(buffer[:n])
	}
}

// dialWitness connects from the pod whose UID is "caller".
func (r *loopbackRig) dialWitness(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	c := proxy.Connection{Route: network.Route{Caller: &network.Pod{UID: "caller"}, Witness: r.bank.Name}, Socket: func() uint32 { return 1 }}
	go r.bank.Serve(witness.Conn{
		Acted: func(call *http.Request, identity int, duplicate bool) { r.proxy.Identify(c, call, identity, duplicate) },
		Conn:  far, Caller: c.Caller.UID, Hold: func(ctx context.Context) { r.proxy.HoldCall(ctx, c) },
		Meet: func(scenarios.FaultKind, *web.Call) *web.Hit { return nil },
	})
	return near, nil
}
