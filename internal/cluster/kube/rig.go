package kube

import (
	"context"
	_ "embed" // the rig's objects
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"text/template"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

// RigName names the rig's objects in kube-system, and its container.
const RigName = "shakedown-rig"

//go:embed rig.yaml
var rigObjects string

// A RigSetup is what it takes to put the rig on a cluster's node.
type RigSetup struct {
	// Image must have been imported.
	Image cluster.Image
	CNI   cluster.CNI
	// Owner gets the namespace in which the rig is tried.
	Owner Owner
	// Log receives the node's own words on a failure.
	Log io.Writer
}

// made reports whether a pod of the rig has this build and these directories.
func (s RigSetup) made(pod Pod) bool {
	mounts := func(name, dir string) bool {
		return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name && v.HostPath.Path == dir })
	}
	return pod.Spec.Containers[0].Image == s.Image.Reference && mounts("cni-bin", s.CNI.Bin) && mounts("cni-config", s.CNI.Config)
}

// StartRig returns once the node runs this build of the rig, and a pod has proved that it is fenced and that its
// connections are intercepted. It replaces another build, which ends the experiments that use that one.
func (c *Client) StartRig(ctx context.Context, setup RigSetup) error {
	ctx, cancel := context.WithTimeout(ctx, defaultDeployTimeout)
	defer cancel()
	var instance string
	var pod Pod
	err := c.whilePodsCanStart(ctx, metav1.NamespaceSystem, setup.Log, func(ctx context.Context) (err error) {
		if pod, err = c.RigPod(ctx); err != nil || !setup.made(pod) {
			if err := c.applyRig(ctx, setup); err != nil {
				return fmt.Errorf("install the rig: %w", err)
			}
		}
		pod, instance, err = c.awaitBuild(ctx, setup)
		return err
	})
	if err != nil || pod.Annotations[provedAnnotation] == instance {
		return err
	}
	return c.proveRig(ctx, setup, pod, instance)
}

func (c *Client) applyRig(ctx context.Context, setup RigSetup) error {
	nodes, err := c.core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil || len(nodes.Items) != 1 {
		return errors.Join(errors.New("the cluster must have one node"), err)
	}
	var text strings.Builder
	if err := template.Must(template.New("").Parse(rigObjects)).Execute(&text, struct {
		Image    string
		CNI      cluster.CNI
		MilliCPU int64
	}{setup.Image.Reference, setup.CNI, nodes.Items[0].Status.Allocatable.Cpu().MilliValue() / 16}); err != nil {
		return err
	}
	for document := range strings.SplitSeq(text.String(), "\n---\n") {
		var o unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &o); err != nil {
			return err
		}
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		if _, err := c.dynamic.Resource(resource).Namespace(o.GetNamespace()).Apply(ctx, o.GetName(), &o, metav1.ApplyOptions{FieldManager: "shakedown", Force: true}); err != nil {
			return err
		}
	}
	return nil
}

// awaitBuild asks the rig itself, which answers up to a second before the kubelet reports it as running.
func (c *Client) awaitBuild(ctx context.Context, setup RigSetup) (pod Pod, instance string, err error) {
	var last error
	err = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		if pod, last = c.RigPod(ctx); last != nil || !setup.made(pod) {
			return false, nil
		}
		if instance, last = rig.Identify(ctx, func(ctx context.Context) (net.Conn, error) { return c.dial(ctx, pod, rig.ControlPort) }); last == nil {
			return true, nil
		}
		if rigCannotStart(pod) {
			c.writeLog(ctx, setup.Log, pod, RigName)
			return false, verdict.Found(verdict.ClusterUnhealthy, "the rig cannot start on the node: %s; `shakedown logs` has its last words", whyUnready(pod))
		}
		return false, nil
	})
	if _, found := verdict.AsFinding(err); err != nil && !found {
		err = fmt.Errorf("wait for the rig: %w", errors.Join(err, last))
	}
	return pod, instance, err
}

// rigCannotStart tells a rig that ends by itself from one that was killed, and is about to be restarted.
func rigCannotStart(pod Pod) bool {
	o := unreadyObject{members: []Pod{pod}}
	return o.cannotStart() || o.anyContainer(func(c corev1.ContainerStatus) bool {
		last := c.LastTerminationState.Terminated
		return c.State.Running == nil && last != nil && last.ExitCode == 1
	})
}

// RigPod finds the rig's pod.
func (c *Client) RigPod(ctx context.Context) (Pod, error) {
	list, err := c.core.Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "app=" + RigName})
	if err != nil {
		return Pod{}, fmt.Errorf("find the rig's pod: %w", err)
	}
	i := slices.IndexFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })
	if i < 0 {
		return Pod{}, errors.New("the rig has no pod")
	}
	return Pod{&list.Items[i]}, nil
}

// AwaitRig returns the instance that is running, once one is. The kubelet may be about to restart it.
func (c *Client) AwaitRig(ctx context.Context) (instance string, err error) {
	var last error
	if err := wait.PollUntilContextTimeout(ctx, retryInterval, time.Minute, true, func(ctx context.Context) (bool, error) {
		instance, last = rig.Identify(ctx, c.DialRig)
		return last == nil, nil
	}); err != nil {
		return "", fmt.Errorf("wait for the rig: %w", errors.Join(err, last))
	}
	return instance, nil
}

// DialRig is a rig.DialFunc.
func (c *Client) DialRig(ctx context.Context) (net.Conn, error) {
	pod, err := c.RigPod(ctx)
	if err != nil {
		return nil, err
	}
	return c.dial(ctx, pod, rig.ControlPort)
}
