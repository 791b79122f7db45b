package native

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/ctr"
	"github.com/shakedown/shakedown/internal/cluster/enclosure"
	"github.com/shakedown/shakedown/internal/cluster/node"
	"github.com/shakedown/shakedown/internal/host/filelock"
)

// changeTimeout bounds a start or a removal. Either takes seconds, unless the machine is overloaded.
const changeTimeout = 5 * time.Minute

var errNewer = errors.New("a newer Shakedown made this cluster; use that one")

// Available returns the reason why the provider cannot be used on this machine, or nil if it can.
func Available() error {
	if err := enclosure.Available(); err != nil {
		return fmt.Errorf("the native provider cannot run here: %w", err)
	}
	return nil
}

// Create implements cluster.Provider.
func (p *Provider) Create(ctx context.Context, name string) (cluster.Cluster, error) {
	if err := Available(); err != nil {
		return cluster.Cluster{}, err
	}
	err := p.change(ctx, name, func(e enclosure.Enclosure) error {
		if _, err := p.Find(ctx, name); !errors.Is(err, cluster.ErrNotFound) {
			return err
		}
		if err := remove(ctx, e); err != nil {
			return err
		}
		if err := p.launch(ctx, e); err != nil {
			return errors.Join(err, remove(context.WithoutCancel(ctx), e))
		}
		return nil
	})
	if err != nil {
		return cluster.Cluster{}, fmt.Errorf("create cluster %s: %w", name, err)
	}
	return p.Find(ctx, name)
}

// Find implements cluster.Provider. It waits for a cluster that is still starting.
func (p *Provider) Find(ctx context.Context, name string) (cluster.Cluster, error) {
	e, _, err := p.running(ctx, name)
	if err != nil {
		return cluster.Cluster{}, fmt.Errorf("find cluster %s: %w", name, err)
	}
	return cluster.Cluster{Name: name, Provider: p.Name(), Kubeconfig: filepath.Join(e.Dir, kubeconfigFile), CNI: node.CNI}, nil
}

// Import implements cluster.Provider.
func (p *Provider) Import(ctx context.Context, name string, images []cluster.Image) error {
	return p.withRuntime(ctx, name, func(node ctr.Node) error { return node.Import(ctx, images) })
}

// Evict implements cluster.Provider.
func (p *Provider) Evict(ctx context.Context, name string, images, staying []cluster.Image) error {
	return p.withRuntime(ctx, name, func(node ctr.Node) error { return node.Evict(ctx, images, staying) })
}

func (p *Provider) withRuntime(ctx context.Context, name string, use func(ctr.Node) error) error {
	e, s, err := p.running(ctx, name)
	if err != nil {
		return fmt.Errorf("find cluster %s: %w", name, err)
	}
	socket, err := e.Path(node.ContainerdSocket)
	if err != nil {
		return fmt.Errorf("find cluster %s: %w", name, err)
	}
	// containerd fails one of two imports that write the same layer at once.
	lock, err := filelock.Acquire(ctx, filepath.Join(e.Dir, "import.lock"))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()

	run := func(ctx context.Context, args ...string) ([]byte, error) {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, s.Programs["ctr"], append([]string{"--address", socket, "--namespace", "k8s.io"}, args...)...)
		cmd.Stderr = &stderr
		output, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
		}
		return output, nil
	}
	load := func(ctx context.Context, tarball string) error {
		_, err := run(ctx, "images", "import", "--snapshotter", node.Snapshotter(e.Dir), "--", tarball)
		return err
	}
	return use(ctr.Node{Run: run, Load: load, IndexTimeout: time.Minute})
}

// Delete implements cluster.Provider.
func (p *Provider) Delete(ctx context.Context, name string) error {
	if err := p.change(ctx, name, func(e enclosure.Enclosure) error { return remove(ctx, e) }); err != nil {
		return fmt.Errorf("delete cluster %s: %w", name, err)
	}
	return nil
}

// List implements cluster.Provider.
func (p *Provider) List(context.Context) ([]string, error) {
	entries, err := os.ReadDir(p.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list clusters: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(p.dir, entry.Name(), stateFile)); err == nil {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// change runs one creation or deletion at a time. It locks the directory itself, so no lock file is left.
func (p *Provider) change(ctx context.Context, name string, do func(enclosure.Enclosure) error) error {
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return err
	}
	e, err := p.enclosure(name)
	if err != nil {
		return err
	}
	lock, err := filelock.AcquireDir(ctx, p.dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	return do(e)
}

func (p *Provider) enclosure(name string) (enclosure.Enclosure, error) {
	if err := cluster.CheckName(name); err != nil {
		return enclosure.Enclosure{}, err
	}
	dir, err := filepath.Abs(p.dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = cluster.ErrNotFound
	}
	return enclosure.Enclosure{Dir: filepath.Join(dir, name)}, err
}

func (p *Provider) running(ctx context.Context, name string) (enclosure.Enclosure, state, error) {
	e, err := p.enclosure(name)
	if err != nil {
		return e, state{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := e.AwaitReady(ctx); err != nil {
		if !e.Running() {
			err = cluster.ErrNotFound
		}
		return e, state{}, err
	}
	s, err := readState(e)
	return e, s, err
}

func remove(ctx context.Context, e enclosure.Enclosure) error {
	entries, err := os.ReadDir(e.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// The state file is written first and removed last. A crash can leave it unreadable, but not missing.
	switch _, err := readState(e); {
	case errors.Is(err, errNewer):
		return err
	case errors.Is(err, fs.ErrNotExist) && len(entries) > 0:
		return fmt.Errorf("%s holds other files: %w", e.Dir, cluster.ErrForeign)
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	if err := e.Stop(ctx); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != stateFile {
			if err := os.RemoveAll(filepath.Join(e.Dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(e.Dir)
}
