package recovery

import (
	"context"
	"errors"
	"slices"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
)

// An Orphan is a cluster of this installation, or a namespace in its warm cluster, that belongs to no unfinished run.
type Orphan struct {
	site store.Site
	// namespace and client are zero for a whole cluster.
	namespace kube.Ref
	client    *kube.Client
}

func (o Orphan) String() string {
	if o.client != nil {
		return "namespace " + o.namespace.Name + " in cluster " + o.site.Name
	}
	return o.site.Provider + " cluster " + o.site.Name
}

// Remove proves the ownership again as it deletes.
func (o Orphan) Remove(ctx context.Context, clusters *provision.Clusters) error {
	if o.client != nil {
		return provision.RemoveNamespace(ctx, o.client, o.namespace)
	}
	return clusters.Remove(ctx, o.site)
}

// Abandoned lists the orphans that are proved to be this installation's.
func Abandoned(ctx context.Context, s *store.Store, clusters *provision.Clusters) ([]Orphan, error) {
	var owned []Orphan
	for _, provider := range []string{provision.K3d, provision.Native} {
		if _, _, err := clusters.Choose(ctx, provider); err != nil {
			continue // nothing that an unavailable provider has made can be reached
		}
		more, err := ownedIn(ctx, s, clusters, provider)
		if err != nil {
			return nil, err
		}
		owned = append(owned, more...)
	}
	// A run's claim is written before its cluster and namespaces are made, so the claims must be read last.
	claims, err := s.Unfinished()
	if err != nil {
		return nil, err
	}
	warm, _, err := s.Warm()
	return slices.DeleteFunc(owned, func(o Orphan) bool {
		isWarm := o.site.Provider == warm.Provider && o.site.Name == warm.Name
		return o.client == nil && isWarm || slices.ContainsFunc(claims, func(c store.Claim) bool {
			return c.Run == o.namespace.Owner.Run || api.ClusterName(c.Run) == o.site.Name
		})
	}), err
}

// ownedIn lists a provider's clusters and the namespaces of the warm one. Other namespaces go with their cluster.
func ownedIn(ctx context.Context, s *store.Store, clusters *provision.Clusters, providerName string) (owned []Orphan, err error) {
	provider, err := clusters.Provider(providerName)
	if err != nil {
		return nil, err
	}
	names, err := provider.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		owned = append(owned, Orphan{site: store.Site{Provider: providerName, Name: name}})
	}
	warm, _, err := s.Warm()
	if err != nil || warm.Provider != providerName || !slices.Contains(names, warm.Name) {
		return owned, err
	}
	running, err := provider.Find(ctx, warm.Name)
	if errors.Is(err, cluster.ErrNotFound) {
		return owned, nil
	} else if err != nil {
		return nil, err
	}
	client, err := kube.Connect(running.Kubeconfig)
	if err != nil {
		return nil, err
	}
	refs, err := client.List(ctx, s.ID)
	for _, ref := range refs {
		owned = append(owned, Orphan{site: warm, namespace: ref, client: client})
	}
	return owned, err
}
