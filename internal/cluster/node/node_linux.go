package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	imagename "github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/ctr"
	"github.com/shakedown/shakedown/internal/cluster/enclosure"
	"github.com/shakedown/shakedown/internal/host/programs"
)

// Addresses and paths inside the node. The files in config/ repeat them.
const (
	// APIAddress is where the API server answers inside the node's network namespace.
	APIAddress = "127.0.0.1:6443"
	// ContainerdSocket is containerd's socket inside the node's mount namespace.
	ContainerdSocket = "/run/containerd/containerd.sock"

	name       = "shakedown"
	address    = "10.97.0.1"
	services   = "10.96.0.0/16"
	apiService = "10.96.0.1"
	runDir     = "/run/node"
	binDir     = runDir + "/bin"
	logDir     = "/var/log/node"
	volumeDir  = "/var/lib/volumes"
)

// CNI is where the node keeps its network plugins.
var CNI = cluster.CNI{Bin: binDir, Config: runDir + "/cni"}

// Config is what a node needs from its provider.
type Config struct {
	// Dir receives logs, volumes, containers' files and the kubelet's state.
	Dir string
	// Programs has the path of each of Programs().
	Programs map[string]string
	// Kubeconfig is where to write the administrator's kubeconfig, and Server is its URL, with an IP address.
	Kubeconfig, Server string
}

type node struct {
	Config
	group  *errgroup.Group
	client kubernetes.Interface
	// http trusts the cluster's authority.
	http *http.Client
}

// Run starts the cluster, calls ready once pods can use it, and returns when any part of it stops.
func Run(ctx context.Context, config Config, ready func() error) error {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	group, ctx := errgroup.WithContext(ctx)
	n := &node{Config: config, group: group}
	group.Go(func() error {
		for _, step := range []func(context.Context) error{n.prepareMachine, n.writeConfig, n.writeCredentials, n.connect, n.serveHealth, n.boot} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		log.Print("ready")
		return ready()
	})
	return group.Wait()
}

// boot starts each program only once its dependencies are up. They would retry by themselves, but only after a
// second or more.
func (n *node) boot(ctx context.Context) error {
	n.start(ctx, etcd)
	n.start(ctx, containerd)
	if err := await(ctx, "etcd", listening("tcp", "127.0.0.1:2379")); err != nil {
		return err
	}
	n.start(ctx, apiServer)
	if err := await(ctx, "containerd", listening("unix", ContainerdSocket)); err != nil {
		return err
	}
	if err := n.importPause(ctx); err != nil {
		return err
	}
	if err := await(ctx, "the API server", n.apiReady); err != nil {
		return err
	}
	for _, d := range []daemon{kubelet, controllerManager, scheduler, coreDNS} {
		n.start(ctx, d)
	}
	go n.provideSubnets(ctx)
	if err := n.provideVolumes(ctx); err != nil {
		return err
	}
	if err := await(ctx, "the node to register", n.registered); err != nil {
		return err
	}
	n.start(ctx, kubeProxy)
	return errors.Join(
		await(ctx, "the node to be Ready", n.nodeReady),
		await(ctx, "the default ServiceAccount", n.accountReady),
		await(ctx, "DNS", dnsReady),
		await(ctx, "kube-proxy", listening("tcp", apiService+":443")),
		await(ctx, "the daemons to be healthy", n.daemonsAnswer),
	)
}

// start runs a daemon. None is restarted: a cluster that lost a part would distort an experiment silently.
func (n *node) start(ctx context.Context, d daemon) {
	n.group.Go(func() error {
		path := filepath.Join(logDir, d.program+".log")
		output, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		defer func() { _ = output.Close() }()
		go wait.UntilWithContext(ctx, func(context.Context) { bound(output) }, time.Minute)
		cmd := exec.CommandContext(ctx, d.program, d.args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = runDir, output, output
		cmd.Env = slices.Concat(os.Environ(), d.env, []string{fewThreads()})
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s\n%s stopped: %w", enclosure.Tail(path), d.program, err)
		}
		return fmt.Errorf("%s\n%s stopped", enclosure.Tail(path), d.program)
	})
}

// fewThreads gives a program half the cores. A dozen Go programs that each wake a thread on every core spend much of
// a small machine on that alone. containerd passes it on to runc and the network plugins.
func fewThreads() string { return fmt.Sprint("GOMAXPROCS=", max(1, runtime.GOMAXPROCS(0)/2)) }

// bound empties a daemon's log once it is large. It is read only for the last words of one that has stopped.
func bound(log *os.File) {
	if info, err := log.Stat(); err == nil && info.Size() > 1<<20 {
		_ = log.Truncate(0)
	}
}

// await polls until a check succeeds. The provider enforces the deadline, and shows this log if it passes.
func await(ctx context.Context, what string, check func(context.Context) error) error {
	progress := rate.Sometimes{Interval: 10 * time.Second}
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		err := check(ctx)
		if err != nil {
			progress.Do(func() { log.Printf("waiting for %s: %v", what, err) })
		}
		return err == nil, nil
	})
}

func listening(network, address string) func(context.Context) error {
	return func(ctx context.Context) error {
		// A packet sent before kube-proxy's rules exist is never answered.
		conn, err := (&net.Dialer{Timeout: 200 * time.Millisecond}).DialContext(ctx, network, address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}

// importPause builds the image that holds a pod's namespaces open, since there is no registry to pull it from.
// Like Kubernetes' own, catatonit -P only sleeps and collects orphans.
func (n *node) importPause(ctx context.Context) error {
	path := filepath.Join(binDir, "catatonit")
	if !programs.Static(path) {
		return errors.New("catatonit must be statically linked, since it runs in an empty image")
	}
	var archive bytes.Buffer
	image, err := ctr.Scratch(v1.Config{Entrypoint: []string{"/pause", "-P"}, User: "65535:65535"}, path, "pause")
	if err == nil {
		err = tarball.Write(imagename.MustParseReference("shakedown.local/pause:1"), image, &archive)
	}
	if err != nil {
		return fmt.Errorf("build the pause image: %w", err)
	}
	cmd := exec.CommandContext(ctx, "ctr", "--namespace=k8s.io", "images", "import", "--snapshotter", Snapshotter(n.Dir), "-")
	cmd.Stdin = &archive
	return run(cmd)
}
