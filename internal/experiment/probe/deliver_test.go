package probe

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/sender"
	"github.com/shakedown/shakedown/scenarios"
)

// A farCluster has a real sender and an application, behind an API server that may stall or fail.
// It needs no sockets, so it runs in virtual time.
type farCluster struct {
	Namespace
	// The API server passes nothing on for stall, from the first second. From then on it gives down.
	stall time.Duration
	down  error
	// The application answers after latency, unless refuse keeps the rig from connecting.
	latency time.Duration
	refuse  error
	answer  string

	began    time.Time
	sender   *sender.Sender
	mu       sync.Mutex
	arrivals []time.Time
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (c *farCluster) Ping(ctx context.Context) error {
	if since := time.Since(c.began); since >= time.Second {
		return errors.Join(pause(ctx, time.Second+c.stall-since), c.down)
	}
	return nil
}

func (c *farCluster) Exchange(ctx context.Context, request rig.Request) (rig.Answer, error) {
	if err := c.Ping(ctx); err != nil {
		return rig.Answer{}, err
	}
	answer, err := c.sender.Exchange(ctx, request)
	return answer, errors.Join(err, c.Ping(ctx))
}

func (c *farCluster) Pods(scenarios.Workload) []Pod { return []Pod{{Name: "db"}} }

func (c *farCluster) Exec(ctx context.Context, _, _ string, _ []string) ([]byte, int, error) {
	return nil, 0, errors.Join(pause(ctx, c.latency), c.Ping(ctx))
}

func (c *farCluster) dial(context.Context, string) (net.Conn, error) {
	if c.refuse != nil {
		return nil, c.refuse
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.arrivals = append(c.arrivals, time.Now())
	near, far := net.Pipe()
	open, hangUp := context.WithCancel(context.Background())
	go func() {
		defer hangUp()
		_, _ = io.Copy(io.Discard, far)
	}()
	go func() {
		if pause(open, c.latency) == nil {
			_, _ = io.WriteString(far, "HTTP/1.1 200 OK\r\n\r\n"+c.answer)
		}
		_ = far.Close()
	}()
	return near, nil
}

func (c *farCluster) prober() *Prober {
	c.began, c.sender = time.Now(), sender.New(c.dial)
	return New(c)
}

var (
	overHTTP = scenarios.Probe{HTTP: &scenarios.HTTPProbe{Method: http.MethodGet, URL: "http://web/"}, OK: "status == 200"}
	overExec = scenarios.Probe{Exec: &scenarios.ExecProbe{Command: []string{"true"}}, OK: "exit_code == 0"}
	errDown  = errors.New("dial canary: connection refused")
)

func codeOf(err error) verdict.Code {
	finding, _ := verdict.AsFinding(err)
	return finding.Code
}

func TestAStreamCountsOnlyWhatTheApplicationDid(t *testing.T) {
	const ms, count = time.Millisecond, 20
	for name, c := range map[string]struct {
		probe   scenarios.Probe
		cluster *farCluster
		// want is the count at the end. Where it is zero, the stream must stop with a gap and no errors.
		want    Count
		slowest int
	}{
		"a stall past the timeout": {overHTTP, &farCluster{latency: 10 * ms, stall: 1500 * ms}, Count{Succeeded: count}, 10},
		"a slow application":       {overHTTP, &farCluster{latency: 900 * ms, stall: 1500 * ms}, Count{Succeeded: count}, 900},
		"a silent application":     {overHTTP, &farCluster{latency: time.Hour}, Count{Failed: count}, 1000},
		"a refusing application":   {overHTTP, &farCluster{refuse: syscall.ECONNREFUSED}, Count{Failed: count}, 0},
		"no ready pod has a name":  {overHTTP, &farCluster{refuse: &net.DNSError{IsNotFound: true}}, Count{Failed: count}, 0},
		"a long stall":             {overHTTP, &farCluster{latency: 10 * ms, stall: 3 * time.Second}, Count{}, 10},
		"a broken tunnel":          {overHTTP, &farCluster{latency: 10 * ms, down: errDown}, Count{}, 10},
		"a silent DNS":             {overHTTP, &farCluster{refuse: &net.DNSError{IsTimeout: true}}, Count{}, 0},
		"a rig with no sockets":    {overHTTP, &farCluster{refuse: syscall.EMFILE}, Count{}, 0},
		"commands in a stall":      {overExec, &farCluster{latency: 10 * ms, stall: 1500 * ms}, Count{Succeeded: count}, 200},
		"commands that hang":       {overExec, &farCluster{latency: time.Hour}, Count{Failed: count}, 1000},
		"commands in a long stall": {overExec, &farCluster{latency: 10 * ms, stall: 3 * time.Second}, Count{}, 200},
		"commands with no API":     {overExec, &farCluster{latency: 10 * ms, down: errDown}, Count{}, 10},
	} {
		synctest.Test(t, func(t *testing.T) {
			const every = 200 * ms
			probe := c.probe
			probe.Timeout, probe.Repeat = scenarios.Duration(time.Second), &scenarios.Repeat{Count: count, Every: scenarios.Duration(every)}
			probe.Fields = map[string]string{"slowest": "latency_ms.max"}
			var got Count
			var slowest float64
			err := c.cluster.prober().Stream(t.Context(), probe, empty(), func(fields field.Set, count Count) {
				got = count
				slowest, _ = fields["slowest"].Number()
			})
			if c.want == (Count{}) {
				if codeOf(err) != verdict.ObservationGap || got.Failed > 0 || strings.Contains(err.Error(), "canary") {
					t.Errorf("%s: want a gap and no errors, got %+v and %v", name, got, err)
				}
			} else if err != nil || got != c.want || probe.HTTP != nil && int(slowest) != c.slowest {
				t.Errorf("%s: want %+v, got %+v, %v ms and %v", name, c.want, got, slowest, err)
			}
			if int(slowest) > c.slowest {
				t.Errorf("%s: want at most %d ms, got %v", name, c.slowest, slowest)
			}
			// The requests that a stall held up must not reach the application all at once.
			if n := len(c.cluster.arrivals); n == count && c.cluster.arrivals[n-1].Sub(c.cluster.began) < (count-2)*every+c.cluster.stall {
				t.Errorf("%s: the stream made up for the stall", name)
			}
		})
	}
}

func TestAnAnswerThatIsTooLongForUsIsNoErrorOfTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		probe, cluster := overHTTP, &farCluster{latency: time.Millisecond, answer: strings.Repeat("x", scenarios.MaxAnswer+1)}
		probe.Timeout, probe.Repeat = scenarios.Duration(time.Second), &scenarios.Repeat{Count: 1}
		var got Count
		err := cluster.prober().Stream(t.Context(), probe, empty(), func(_ field.Set, count Count) { got = count })
		if !errors.Is(err, scenarios.ErrTooLong) || got.Failed > 0 {
			t.Errorf("got %+v and %v", got, err)
		}
	})
}

func TestAnActionThatWeLostIsAGap(t *testing.T) {
	for _, probe := range []scenarios.Probe{overHTTP, overExec} {
		synctest.Test(t, func(t *testing.T) {
			probe.Timeout = scenarios.Duration(2 * time.Second)
			stalled := &farCluster{latency: 1500 * time.Millisecond, stall: 10 * time.Second}
			if _, err := stalled.prober().Act(t.Context(), probe, empty()); err != nil {
				t.Errorf("want an action to outlast a stall, got %v", err)
			}
			broken := &farCluster{latency: 1500 * time.Millisecond, down: errDown}
			if _, err := broken.prober().Act(t.Context(), probe, empty()); codeOf(err) != verdict.ObservationGap {
				t.Errorf("want a gap, got %v", err)
			}
		})
	}
}
