package witness

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/web"
	"github.com/shakedown/shakedown/scenarios"
)

const delay = 300 * time.Millisecond

// A bench has two witnesses on loopback.
type bench struct {
	*testing.T
	payments, mail served
}

type served struct {
	*Witness
	address string
	// next is the fault that meets the next call of its kind.
	next *atomic.Pointer[web.Hit]
	// authority vouches for its hosts.
	authority string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func newBench(t *testing.T) *bench {
	t.Parallel()
	return &bench{
		T:        t,
		payments: serve(t, `{identity: text, respond: {status: 201, headers: {X-Paid: "yes"}, json: {ok: true}}}`, nil),
		mail:     serve(t, fmt.Sprintf("{identity: path, respond: {after: %s}}", delay), nil),
	}
}

func serve(t *testing.T, text string, send func(context.Context, rig.Request) (rig.Answer, error)) served {
	var config rig.Witness
	must(t, yaml.UnmarshalStrict([]byte(text), &config))
	certificate, authority, err := Certify(config.Hosts)
	must(t, err)
	w, next := New(t.Context(), config, Surroundings{TLS: certificate, Send: send}), new(atomic.Pointer[web.Hit])
	meet := func(kind scenarios.FaultKind, _ *web.Call) *web.Hit {
		if hit := next.Load(); hit == nil || hit.Kind != kind {
			return nil
		}
		return next.Swap(nil)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go w.Serve(Conn{Conn: conn, Caller: "worker", Hold: func(context.Context) {}, Meet: meet, Acted: func(*http.Request, int, bool) {}})
		}
	}()
	return served{w, listener.Addr().String(), next, authority}
}

func (b *bench) call(w served, body string) (status int) {
	answer, err := http.Post("http://"+w.address+"/pay?case=2", "text/plain", strings.NewReader(body))
	must(b.T, err)
	must(b.T, answer.Body.Close())
	return answer.StatusCode
}

func TestAWitnessCountsCallsAndAnswersAsConfigured(t *testing.T) {
	b := newBench(t)
	answer, err := http.Get("http://" + b.payments.address)
	must(t, err)
	body, _ := io.ReadAll(answer.Body)
	_ = answer.Body.Close()
	if h := answer.Header; answer.StatusCode != 201 || h.Get("X-Paid") != "yes" || h.Get("Content-Type") != "application/json" || string(body) != `{"ok":true}` {
		t.Fatalf("got %d %v %s", answer.StatusCode, h, body)
	}
	began := time.Now()
	if status := b.call(b.mail, "letter"); status != 200 || time.Since(began) < delay {
		t.Fatalf("got %d after %s", status, time.Since(began))
	}
	b.call(b.mail, "another letter to the same path")
	want := rig.Tally{Calls: 2, Duplicates: 1, Callers: map[string]int{"worker": 2}, Figures: map[string]int{"effects": 2, "status_200": 2}}
	if got := b.mail.Tally(); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v", got)
	}
}

func TestCountsStayExactAfterManyLargeCalls(t *testing.T) {
	b := newBench(t)
	const count = 40
	for n := range count {
		b.call(b.payments, strings.Repeat("x", 1<<20)+strconv.Itoa(n%(count-1)))
	}
	if got := b.payments.Tally(); got.Calls != count || got.Duplicates != 1 || got.Unidentified != nil {
		t.Fatalf("got %+v", got)
	}
}

// halfCall sends a call whose body, "half paid", stops after its first word.
func (b *bench) halfCall(w served) net.Conn {
	conn, err := net.Dial("tcp", w.address)
	must(b.T, err)
	b.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, "POST /pay HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf")
	must(b.T, err)
	return conn
}

func TestACallCountsWhileItIsStillArriving(t *testing.T) {
	b := newBench(t)
	b.call(b.payments, "half paid")
	conn := b.halfCall(b.payments)
	eventually(t, "the call to be seen arriving", func() bool { return b.payments.Tally().Arriving == 1 })
	if got := b.payments.Tally(); got.Calls != 2 || got.Duplicates != 0 {
		t.Fatalf("got %+v", got)
	}
	_, err := io.WriteString(conn, " paid")
	must(t, err)
	eventually(t, "the duplicate", func() bool { got := b.payments.Tally(); return got.Duplicates == 1 && got.Arriving == 0 })

	b.call(b.mail, "")
	b.halfCall(b.mail)
	eventually(t, "a duplicate that needs no body", func() bool { return b.mail.Tally().Duplicates == 1 })
}

func TestACallThatIsCutShortStillCounts(t *testing.T) {
	b := newBench(t)
	must(t, b.halfCall(b.payments).Close())
	eventually(t, "the call to end", func() bool { return b.payments.Tally().Unidentified != nil })
	if got := b.payments.Tally(); got.Calls != 1 || got.Arriving != 0 || *got.Unidentified != (rig.Unidentified{Call: 1, Reason: "its body was cut short"}) {
		t.Fatalf("got %+v, %+v", got, got.Unidentified)
	}
}
