//go:build real

package witness

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/programs"
)

// Each client names the host, and connects to the port that is its argument.
const (
	nodeClient = `require("https").get({host: "127.0.0.1", port: process.argv[1], servername: "api.pay.example", path: "/charges/1"}, r => r.pipe(process.stdout))`

	pythonClient = `import socket, ssl, sys
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
conn = context.wrap_socket(socket.create_connection(("127.0.0.1", sys.argv[1])), server_hostname="api.pay.example")
conn.sendall(b"GET /charges/1 HTTP/1.0\r\n\r\n")
print(conn.makefile().read())`
)

func TestNodeAndPythonTrustAWitnessByTheirVariables(t *testing.T) {
	node, err := programs.Path(t.Context(), "node", io.Discard)
	must(t, err)
	python, err := programs.Path(t.Context(), "python3", io.Discard)
	must(t, err)
	for variable, command := range map[string][]string{"NODE_EXTRA_CA_CERTS": {node, "-e", nodeClient}, "SSL_CERT_FILE": {python, "-c", pythonClient}} {
		w, file := serve(t, provider, nil), filepath.Join(t.TempDir(), "ca.pem")
		must(t, os.WriteFile(file, []byte(w.authority), 0o600))
		_, port, _ := net.SplitHostPort(w.address)
		call := func(env ...string) string {
			client := exec.Command(command[0], append(command[1:], port)...)
			client.Env = append(os.Environ(), env...)
			output, _ := client.CombinedOutput()
			return string(output)
		}
		if got := call(variable + "=" + file); !strings.Contains(got, `"id":"1"`) || w.Tally().Distrusted {
			t.Errorf("with %s: %s", variable, got)
		}
		if got := call(); w.Tally().Calls != 1 {
			t.Errorf("without %s: %s", variable, got)
		}
		// Node.js hangs up without saying why.
		if command[0] != node {
			eventually(t, "the refusal", func() bool { return w.Tally().Distrusted })
		}
	}
}
