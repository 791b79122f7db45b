package worker

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/host/daemon"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/workflows/execution"
)

// localRuns lets a laptop take a second commit while the first is being torn down.
const localRuns = 2

// localRetention outlasts the three days in which GitHub can redeliver a push.
const localRetention = 4 * 24 * time.Hour

// ServeLocal runs Temporal's development server and a worker, until nobody needs them or their home is
// removed. dial connects to an address.
func ServeLocal(ctx context.Context, machine *runner.Machine, dial func(context.Context, string) (client.Client, error)) error {
	// This is deferred first so that it runs last: a successor needs the ports and the worker lock.
	var retired func()
	defer func() {
		if retired != nil {
			retired()
		}
	}()
	stack := daemon.At(machine.Home)
	end, err := stack.Begin()
	if err != nil {
		return err
	}
	defer end()
	release, err := Own(machine)
	if err != nil {
		return err
	}
	defer release()
	program, err := programs.Path(ctx, "temporal", machine.Progress)
	if err != nil {
		return err
	}
	server, err := choosePorts(stack)
	if err != nil {
		return err
	}
	if server.Build, err = daemon.BuildID(); err != nil {
		return err
	}
	machine.Temporal = server.Address

	var running sync.WaitGroup
	defer running.Wait()
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	running.Go(func() { keepRunning(serving, program, stack, server) })

	temporal, err := awaitServer(ctx, server.Address, dial)
	if err != nil {
		return err
	}
	defer temporal.Close()
	if _, err := temporal.WorkflowService().UpdateNamespace(ctx, &workflowservice.UpdateNamespaceRequest{
		Namespace: client.DefaultNamespace, Config: &namespace.NamespaceConfig{WorkflowExecutionRetentionTtl: durationpb.New(localRetention)},
	}); err != nil {
		return fmt.Errorf("set Temporal's retention: %w", err)
	}
	// There is no LostAfter: no other worker could take over, and the next `shakedown run` may be days away.
	w, err := Start(ctx, machine, temporal, Options{Build: server.Build, Namespace: client.DefaultNamespace, Runs: localRuns, UI: server.UI})
	if err != nil {
		return err
	}
	defer w.Stop()
	withdraw, err := stack.Publish(server)
	if err != nil {
		return err
	}
	defer withdraw()
	for ctx.Err() == nil && retired == nil {
		_ = sleep.For(ctx, 100*time.Millisecond)
		if stack.Orphaned(server) {
			return nil
		}
		retired = stack.Retire(func() bool {
			if _, warm, err := machine.Warm(); warm || err != nil || len(machine.Expiring()) > 0 {
				return false
			}
			idle := execution.Idle(ctx, temporal, machine.Store)
			if !idle {
				_ = sleep.For(ctx, time.Second)
			}
			return idle
		})
	}
	return nil
}

// choosePorts reuses the previous ports where it can, so that links and waiting commands still work after a restart.
func choosePorts(stack daemon.Stack) (daemon.Server, error) {
	last, _, err := disk.Load[daemon.Server](stack.Path("server.json"))
	if err != nil {
		return last, err
	}
	previous, _ := netip.ParseAddrPort(last.Address)
	port := freePort(int(previous.Port()), 0)
	uiPort := freePort(last.UIPort, port)
	return daemon.Server{Address: fmt.Sprint("127.0.0.1:", port), UI: fmt.Sprint("http://127.0.0.1:", uiPort), UIPort: uiPort, PID: os.Getpid()}, nil
}

// freePort looks below the range that the kernel hands out, where another program could get the port before Temporal binds it.
func freePort(port, taken int) int {
	for range 100 {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil && listener.Close() == nil && port != 0 && port != taken {
			break
		}
		port = 20000 + rand.IntN(10000)
	}
	return port
}

// keepRunning starts the server again whenever it dies. Its state is in the database file.
func keepRunning(ctx context.Context, program string, stack daemon.Stack, server daemon.Server) {
	_, port, _ := net.SplitHostPort(server.Address)
	args := []string{
		"server", "start-dev", "--db-filename", "temporal.db", "--log-level", "error",
		"--ip", "127.0.0.1", "--port", port, "--ui-ip", "127.0.0.1", "--ui-port", strconv.Itoa(server.UIPort),
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL",
		"--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false",
		// Registering a build takes several continue-as-new steps in Temporal, by default a second apart.
		"--dynamic-config-value", `history.workflowIdReuseMinimalInterval="0s"`,
		// The default is 8,096, which workflows that have ended fill over time. An expired one leaves only when it is asked for.
		"--dynamic-config-value", "history.hostLevelCacheMaxSize=512",
	}
	for _, name := range searchAttributes {
		args = append(args, "--search-attribute", name+"=Keyword")
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		// The database survives a kill, and a graceful stop takes seconds.
		cmd := exec.CommandContext(ctx, program, args...)
		// The database's name becomes part of a URI, in which the home's path could mean something else.
		cmd.Dir = stack.Path(".")
		// The server's heap is small, so by default it would be collected all the time. With fewer threads it wakes fewer.
		cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), "GOGC=400", fmt.Sprint("GOMAXPROCS=", max(1, runtime.GOMAXPROCS(0)/2)))
		if err := stack.RunServer(cmd); ctx.Err() == nil {
			slog.Error("Temporal stopped", "error", err)
		}
	}, 200*time.Millisecond)
}

func awaitServer(ctx context.Context, address string, dial func(context.Context, string) (client.Client, error)) (client.Client, error) {
	temporal, err := backoff.Retry(ctx, func() (client.Client, error) {
		// A plain connection fails at once, where gRPC would back off.
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return nil, err
		}
		_ = conn.Close()
		return dial(ctx, address)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(25*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
	if err != nil {
		return nil, fmt.Errorf("start Temporal: %w", err)
	}
	return temporal, nil
}
