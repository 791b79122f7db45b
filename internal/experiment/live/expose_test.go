package live

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/rig"
)

func TestATunnelThatBrokeHasAnOutageThoughItWasMendedAtOnce(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"result": "instance"}`)
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	origin := time.Now()
	tunnel, err := openTunnel(t.Context(), t.Context(), func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}, rig.Credentials{Instance: "instance"})
	if err != nil {
		t.Fatal(err)
	}
	server.CloseClientConnections()
	if outages := tunnel.outages(t.Context(), origin); len(outages) == 0 {
		t.Error("the break left no outage")
	}
}
