package native

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/shakedown/shakedown/internal/cluster/enclosure"
	"github.com/shakedown/shakedown/internal/cluster/node"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/host/relay"
)

const (
	role           = "shakedown-cluster"
	stateVersion   = 1
	stateFile      = "cluster.json"
	kubeconfigFile = "kubeconfig"
)

// state is the file in which Create records the programs' paths, for the supervisor and for later calls.
type state struct {
	Version  int               `json:"version"`
	Programs map[string]string `json:"programs"`
}

// Init turns this process into a cluster's supervisor if Create started it as one. Call it first in main
// and in TestMain.
func Init() { enclosure.Init(role, supervise) }

// launch starts a supervisor in an empty directory.
func (p *Provider) launch(ctx context.Context, e enclosure.Enclosure) error {
	s := state{Version: stateVersion, Programs: map[string]string{}}
	var keep []string
	for _, name := range node.Programs() {
		path, err := programs.Path(ctx, name, p.progress)
		if err != nil {
			return err
		}
		s.Programs[name] = path
		// A package's libraries are beside its bin directory.
		keep = append(keep, filepath.Dir(filepath.Dir(path)))
	}
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := disk.Write(filepath.Join(e.Dir, stateFile), text); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()

	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	return e.Start(ctx, enclosure.Spec{Role: role, Keep: slices.Compact(keep), Handover: socket})
}

func supervise(e enclosure.Enclosure, socket *os.File) error {
	s, err := readState(e)
	if err != nil {
		return err
	}
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	// A socket stays in the network namespace where it was made, so this listener leads from the host's
	// loopback to the API server without any route or firewall rule on the host.
	go func() {
		log.Fatal("relay the API: ", relay.Serve(context.Background(), listener, relay.Unlimited, relay.TCP(node.APIAddress)))
	}()
	return node.Run(context.Background(), node.Config{
		Dir:        e.Dir,
		Programs:   s.Programs,
		Kubeconfig: filepath.Join(e.Dir, kubeconfigFile),
		Server:     "https://" + listener.Addr().String(),
	}, e.Ready)
}

func readState(e enclosure.Enclosure) (state, error) {
	var s state
	text, err := os.ReadFile(filepath.Join(e.Dir, stateFile))
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return s, fmt.Errorf("read %s: %w", stateFile, err)
	}
	if s.Version > stateVersion {
		return s, fmt.Errorf("%w: %s has version %d, and this one reads up to %d", errNewer, e.Dir, s.Version, stateVersion)
	}
	return s, nil
}
