package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/podlog"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// An Owner is the run that a namespace belongs to. Both parts are label values.
type Owner struct {
	Installation string `json:"installation"`
	Run          string `json:"run"`
}

func (o Owner) labels() map[string]string {
	return map[string]string{label.Installation: o.Installation, label.Run: o.Run}
}

func ownerOf(namespace *corev1.Namespace) Owner {
	return Owner{Installation: namespace.Labels[label.Installation], Run: namespace.Labels[label.Run]}
}

// stamped reports whether we created this namespace object. Labels can be copied to another, but the stamp
// annotation holds the UID. It holds the name instead until Create has learnt the UID.
func stamped(namespace *corev1.Namespace) bool {
	stamp := namespace.Annotations[label.Stamp]
	return stamp == string(namespace.UID) || stamp == namespace.Name
}

// A Ref identifies a namespace exactly, so that one recreated under the same name is not mistaken for it.
type Ref struct {
	ClusterUID string `json:"cluster_uid"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
	Owner      Owner  `json:"owner"`
}

// An empty owner would match every namespace that has no labels.
var errNoOwner = errors.New("a namespace's owner needs an installation and a run")

// Create makes a namespace, or finds the one that an earlier attempt of the same owner made. The Pod
// Security level defaults to baseline.
func (c *Client) Create(ctx context.Context, name string, owner Owner, podSecurity string) (Ref, error) {
	if owner.Installation == "" || owner.Run == "" {
		return Ref{}, errNoOwner
	}
	clusterUID, err := c.clusterUID(ctx)
	if err != nil {
		return Ref{}, err
	}
	level := cmp.Or(podSecurity, "baseline")
	// Enforcement applies only to pods. The warning reports at once a workload whose pods will be rejected.
	security := labels.Set{"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/warn": level}
	namespace, err := c.core.Namespaces().Create(ctx, &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: labels.Merge(owner.labels(), security), Annotations: map[string]string{label.Stamp: name},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		namespace, err = c.core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	}
	if err != nil {
		return Ref{}, fmt.Errorf("create namespace %s: %w", name, err)
	}
	ref := Ref{ClusterUID: clusterUID, Name: name, UID: string(namespace.UID), Owner: owner}
	if err := ref.usable(namespace); err != nil {
		return Ref{}, err
	}
	stamp := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: %[1]q}}}`, ref.UID, label.Stamp)
	if _, err := c.core.Namespaces().Patch(ctx, name, types.MergePatchType, stamp, metav1.PatchOptions{}); err != nil {
		return Ref{}, fmt.Errorf("stamp namespace %s: %w", name, err)
	}
	// Pods are rejected until this account exists, and its controller may be slow to create it.
	_, err = c.core.ServiceAccounts(name).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return Ref{}, fmt.Errorf("create the default account in %s: %w", name, err)
	}
	return ref, nil
}

// List finds an installation's namespaces, including those that are being deleted.
func (c *Client) List(ctx context.Context, installation string) ([]Ref, error) {
	selector, err := labels.ValidatedSelectorFromSet(labels.Set{label.Installation: installation})
	if err != nil {
		return nil, fmt.Errorf("list namespaces: %w", err)
	}
	clusterUID, err := c.clusterUID(ctx)
	if err != nil {
		return nil, err
	}
	list, err := c.core.Namespaces().List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, fmt.Errorf("list namespaces: %w", err)
	}
	var refs []Ref
	for _, namespace := range list.Items {
		if stamped(&namespace) {
			refs = append(refs, Ref{ClusterUID: clusterUID, Name: namespace.Name, UID: string(namespace.UID), Owner: ownerOf(&namespace)})
		}
	}
	return refs, nil
}

// find reads the namespace of a ref's name from the ref's cluster. It returns nil where there is none.
func (c *Client) find(ctx context.Context, ref Ref) (*corev1.Namespace, error) {
	if ref.Owner.Installation == "" || ref.Owner.Run == "" {
		return nil, errNoOwner
	}
	clusterUID, err := c.clusterUID(ctx)
	if err != nil {
		return nil, err
	}
	if clusterUID != ref.ClusterUID {
		return nil, verdict.Finding{Code: verdict.TargetChanged, Check: "cluster", Want: ref.ClusterUID, Got: clusterUID, Detail: "the kubeconfig leads to another cluster"}
	}
	namespace, err := c.core.Namespaces().Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read namespace %s: %w", ref.Name, err)
	}
	return namespace, nil
}

// owns proves that a namespace is the one that the ref means.
func (r Ref) owns(namespace *corev1.Namespace) error {
	switch {
	case string(namespace.UID) != r.UID:
		return changed("namespace/"+r.Name, "it was deleted and made again")
	case ownerOf(namespace) != r.Owner:
		return changed("namespace/"+r.Name, "its labels name another owner")
	case !stamped(namespace):
		return changed("namespace/"+r.Name, "it has our labels, and we did not make it")
	}
	return nil
}

func (r Ref) usable(namespace *corev1.Namespace) error {
	if namespace == nil || namespace.DeletionTimestamp != nil {
		return changed("namespace/"+r.Name, "it was deleted")
	}
	return r.owns(namespace)
}

func changed(what, format string, args ...any) verdict.Finding {
	return verdict.Finding{Code: verdict.TargetChanged, Check: what, Detail: fmt.Sprintf(format, args...)}
}

// A Namespace is an open namespace of ours, with a watch on its pods. It is safe for concurrent use.
type Namespace struct {
	*view
	client *Client
	ref    Ref
	stop   func()
	logs   logbook
}

// Open verifies a namespace and starts to watch its pods, resuming from past. The watch outlives ctx, and ends
// with Close.
func (c *Client) Open(ctx context.Context, ref Ref, past History) (*Namespace, error) {
	view, err := newView(past)
	if err != nil {
		return nil, err
	}
	n := &Namespace{view: view, client: c, ref: ref, logs: logbook{runs: map[string]*podlog.Log{}, messages: map[string]string{}}}
	if err := n.Verify(ctx); err != nil {
		return nil, err
	}
	stopView, err := view.start(ctx, n.pods())
	if err != nil {
		return nil, fmt.Errorf("watch the pods of %s: %w", ref.Name, err)
	}
	releaseMonitor := c.monitor.Watch()
	open, stopLogs := context.WithCancel(context.WithoutCancel(ctx))
	go n.keepCrashLogs(open)
	n.stop = func() { stopLogs(); stopView(); releaseMonitor() }
	return n, nil
}

// Close ends the watch, and leaves the namespace as it is.
func (n *Namespace) Close() { n.stop() }

// Verify checks that the cluster and the namespace are still the same, and still ours.
func (n *Namespace) Verify(ctx context.Context) error {
	namespace, err := n.client.find(ctx, n.ref)
	if err != nil {
		return err
	}
	return n.ref.usable(namespace)
}

// Ref identifies the namespace.
func (n *Namespace) Ref() Ref { return n.ref }

// Name is the namespace's name.
func (n *Namespace) Name() string { return n.ref.Name }

// Core returns the client for a fault's mutations, which must carry their own preconditions.
func (n *Namespace) Core() coreclient.CoreV1Interface { return n.client.core }

// Apps is like Core, for workloads.
func (n *Namespace) Apps() appsclient.AppsV1Interface { return n.client.apps }

func (n *Namespace) pods() coreclient.PodInterface { return n.client.core.Pods(n.ref.Name) }
