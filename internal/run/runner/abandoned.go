package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Stray is a cluster of this installation, or a namespace of it in the warm cluster, that no run's record explains.
type Stray struct {
	site      store.Site
	namespace kube.Ref
	client    *kube.Client
}

func (s Stray) String() string {
	if s.client != nil {
		return "namespace " + s.namespace.Name + " in cluster " + s.site.Name
	}
	return s.site.Provider + " cluster " + s.site.Name
}

// Abandoned lists only what is proved to be this installation's.
func (m *Machine) Abandoned(ctx context.Context) ([]Stray, error) {
	// A record is written before what it explains is made, so the records are read last.
	owned, err := m.owned(ctx)
	if err != nil {
		return nil, err
	}
	claims, err := m.Unfinished()
	if err != nil {
		return nil, err
	}
	warm, _, err := m.Warm()
	return slices.DeleteFunc(owned, func(s Stray) bool {
		isWarm := s.site.Provider == warm.Provider && s.site.Name == warm.Name
		return s.client == nil && isWarm || slices.ContainsFunc(claims, func(c store.Claim) bool {
			return c.Run == s.namespace.Owner.Run || api.ClusterName(c.Run) == s.site.Name
		})
	}), err
}

func (m *Machine) owned(ctx context.Context) ([]Stray, error) {
	var owned []Stray
	for _, name := range []string{K3d, Native} {
		if _, _, err := m.Choose(ctx, name); err != nil {
			continue // it has made nothing that could be reached now
		}
		provider, err := m.Clusters(name)
		if err != nil {
			return nil, err
		}
		clusters, err := provider.List(ctx)
		if err != nil {
			return nil, err
		}
		for _, c := range clusters {
			site := store.Site{Provider: name, Name: c}
			namespaces, err := m.warmNamespaces(ctx, provider, site)
			if err != nil {
				return nil, err
			}
			owned = append(append(owned, Stray{site: site}), namespaces...)
		}
	}
	return owned, nil
}

// warmNamespaces is empty for any other cluster, whose namespaces go with it.
func (m *Machine) warmNamespaces(ctx context.Context, provider cluster.Provider, site store.Site) ([]Stray, error) {
	if warm, _, err := m.Warm(); err != nil || warm.Provider != site.Provider || warm.Name != site.Name {
		return nil, err
	}
	c, err := provider.Find(ctx, site.Name)
	if errors.Is(err, cluster.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	client, err := kube.Connect(c.Kubeconfig)
	if err != nil {
		return nil, err
	}
	refs, err := client.List(ctx, m.ID)
	var namespaces []Stray
	for _, ref := range refs {
		namespaces = append(namespaces, Stray{site: site, namespace: ref, client: client})
	}
	return namespaces, err
}

// RemoveStray proves the ownership again as it deletes.
func (m *Machine) RemoveStray(ctx context.Context, s Stray) error {
	if s.client != nil {
		return removeNamespace(ctx, s.client, s.namespace)
	}
	return m.Remove(ctx, s.site)
}
