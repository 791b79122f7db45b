package k3d

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/volume"
	"github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/shakedown/shakedown/internal/cluster"
)

const ownerLabel = "shakedown.owner"

// The names that the library gives to a cluster's parts.
func networkName(cluster string) string { return "k3d-" + cluster }
func volumeName(cluster string) string  { return "k3d-" + cluster + "-images" }
func serverName(cluster string) string  { return "k3d-" + cluster + "-server-0" }
func toolsName(cluster string) string   { return "k3d-" + cluster + "-tools" }

// resources lists the Docker objects of one cluster.
type resources struct {
	containers, networks, volumes []string
	runningServer                 string
}

// reserve creates the network and the volume before the library can, since it would not put our label on them.
// The label lets us tell what a crash left behind from another owner's objects.
func (e engine) reserve(ctx context.Context, name string) error {
	labels := map[string]string{"app": "k3d", types.LabelClusterName: name, ownerLabel: e.owner}
	if _, err := e.VolumeCreate(ctx, volume.CreateOptions{Name: volumeName(name), Labels: labels}); err != nil {
		return fmt.Errorf("create the volume: %w", err)
	}
	// Docker gives the volume to whoever asks first, and reports success to the others too.
	if _, err := e.inspect(ctx, name); err != nil {
		return err
	}
	if _, err := e.NetworkCreate(ctx, networkName(name), network.CreateOptions{Driver: "bridge", Labels: labels}); err != nil {
		return fmt.Errorf("create the network: %w", err)
	}
	return nil
}

// inspect lists everything that the library would use or delete under a name, and fails if any of it is not ours.
func (e engine) inspect(ctx context.Context, name string) (resources, error) {
	var found resources
	foreign := func(kind, name string) (resources, error) {
		return resources{}, fmt.Errorf("%w: the Docker %s %s lacks this installation's label", cluster.ErrForeign, kind, name)
	}
	volumes, err := e.VolumeList(ctx, volume.ListOptions{})
	if err != nil {
		return found, fmt.Errorf("list volumes: %w", err)
	}
	for _, v := range volumes.Volumes {
		if v.Name != volumeName(name) && v.Labels[types.LabelClusterName] != name {
			continue
		}
		if v.Labels[ownerLabel] != e.owner {
			return foreign("volume", v.Name)
		}
		found.volumes = append(found.volumes, v.Name)
	}

	networks, err := e.NetworkList(ctx, network.ListOptions{})
	if err != nil {
		return found, fmt.Errorf("list networks: %w", err)
	}
	for _, n := range networks {
		if n.Name != networkName(name) {
			continue
		}
		if n.Labels[ownerLabel] != e.owner {
			return foreign("network", n.Name)
		}
		found.networks = append(found.networks, n.ID)
	}

	containers, err := e.ContainerList(ctx, container.ListOptions{All: true})
	if err != nil {
		return found, fmt.Errorf("list containers: %w", err)
	}
	for _, c := range containers {
		server, tools := slices.Contains(c.Names, "/"+serverName(name)), slices.Contains(c.Names, "/"+toolsName(name))
		if !server && !tools && c.Labels[types.LabelClusterName] != name {
			continue
		}
		// The library takes no labels for its tools container, which is ours if it mounts our volume.
		mountsOurs := slices.ContainsFunc(c.Mounts, func(m container.MountPoint) bool { return slices.Contains(found.volumes, m.Name) })
		if ours := c.Labels[ownerLabel] == e.owner || tools && mountsOurs; !ours {
			return foreign("container", fmt.Sprintf("%.12s", c.ID))
		}
		found.containers = append(found.containers, c.ID)
		if server && c.State == container.StateRunning {
			found.runningServer = c.ID
		}
	}
	return found, nil
}

// removeLeftovers removes what is left of a cluster, and retries until inspect finds nothing. The loop
// is written by hand because it pauses only after a removal has failed, and a polling library always would.
func (e engine) removeLeftovers(ctx context.Context, name string) error {
	var failures error
	note := func(err error) {
		if !errdefs.IsNotFound(err) {
			failures = errors.Join(failures, err)
		}
	}
	// Docker may still be starting or removing a container for a process that crashed.
	const attempts = 20
	for attempt := 0; ; attempt++ {
		left, err := e.inspect(ctx, name)
		if err != nil || len(left.containers)+len(left.networks)+len(left.volumes) == 0 {
			return err
		}
		if attempt == attempts {
			return errors.Join(fmt.Errorf("%d containers, %d networks and %d volumes are left",
				len(left.containers), len(left.networks), len(left.volumes)), failures)
		}
		if failures != nil {
			time.Sleep(500 * time.Millisecond)
		}
		failures = nil
		for _, id := range left.containers {
			note(e.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true}))
		}
		for _, id := range left.networks {
			note(e.NetworkRemove(ctx, id))
		}
		for _, name := range left.volumes {
			note(e.VolumeRemove(ctx, name, false))
		}
	}
}

// names lists the owner's clusters, however little is left of them: each has its network or its volume.
func (e engine) names(ctx context.Context) ([]string, error) {
	ours := filters.NewArgs(filters.Arg("label", ownerLabel+"="+e.owner))
	volumes, err := e.VolumeList(ctx, volume.ListOptions{Filters: ours})
	if err != nil {
		return nil, err
	}
	networks, err := e.NetworkList(ctx, network.ListOptions{Filters: ours})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, v := range volumes.Volumes {
		names = append(names, v.Labels[types.LabelClusterName])
	}
	for _, n := range networks {
		names = append(names, n.Labels[types.LabelClusterName])
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
