// Package recovery cleans up after a run whose workflow is gone. It needs the run's journals and its
// cluster, and neither the checkout, the images nor the operator's secrets.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment"
	"github.com/shakedown/shakedown/internal/experiment/live"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/journal"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/run/experiments"
	"github.com/shakedown/shakedown/internal/run/provision"
	"github.com/shakedown/shakedown/internal/run/store"
)

// A Fault may still be in force, because its journal does not end in restored.
type Fault struct {
	api.FaultID
	State journal.State
	// HasCondition is true if the proof that the fault is gone is a restored condition, which RollBack cannot check.
	HasCondition bool
}

// A BadJournal is torn, edited or foreign, so nothing is done on the strength of it.
type BadJournal struct{ error }

// Pending reads all of a run's journals, so that one bad journal stops recovery before it begins. The newest
// fault comes first, since faults are undone in reverse order.
func Pending(run *store.Run) ([]Fault, error) {
	ids, err := run.Journalled()
	if err != nil {
		return nil, err
	}
	var faults []Fault
	prepared := map[api.FaultID]time.Time{}
	for _, id := range ids {
		file, err := experiments.Journal(run, id.ExperimentID)
		if err != nil {
			return nil, err
		}
		j, err := file.Of(id.Fault).Read()
		if err != nil {
			return nil, BadJournal{err}
		}
		if state := j.State(); state != "" && state != journal.Restored {
			faults = append(faults, Fault{FaultID: id, State: state, HasCondition: live.ProvedByObservation(j.Plan)})
			prepared[id] = j.Transitions[0].At
		}
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return prepared[b.FaultID].Compare(prepared[a.FaultID]) })
	return faults, nil
}

// RollBack undoes a fault from its journal alone.
func RollBack(ctx context.Context, run *store.Run, cluster *provision.Cluster, id api.FaultID) error {
	file, err := experiments.Journal(run, id.ExperimentID)
	if err != nil {
		return err
	}
	return file.Of(id.Fault).RollBack(func(plan experiment.Plan) (evidence.Proof, error) {
		config, err := cluster.Namespace(id.Name(), provision.Deployment{})
		if err != nil {
			return evidence.Proof{}, err
		}
		return live.RollBack(ctx, config, plan)
	})
}

// RollBackAndObserve undoes a fault through its experiment, which can also check a restored condition.
func RollBackAndObserve(ctx context.Context, session *experiment.Session, fault string) error {
	progress, err := session.Fault(fault).Restore(ctx)
	if err != nil || progress.Journal == journal.Restored {
		return err
	}
	findings := session.Findings()
	if len(findings) == 0 {
		return verdict.Found(verdict.RollbackFailed, "the journal stands at %s", progress.Journal)
	}
	return findings[len(findings)-1]
}

// Discard removes a run's environment, even if it was kept for inspection.
func Discard(ctx context.Context, run *store.Run, cluster *provision.Cluster) error {
	err := cluster.RemoveAll(ctx)
	// The warm cluster may have been made anew. Should the old one come back, Abandoned finds what is on it.
	if err != nil && !errors.Is(err, provision.ErrOtherCluster) {
		return fmt.Errorf("remove the environment: %w", err)
	}
	return errors.Join(run.Finish(), run.KeepNothing())
}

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
