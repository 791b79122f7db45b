package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/rig"
)

const (
	neighbour = manifest.RigName + "-neighbour"
	// blockedFor is how long a connection must keep failing to count as blocked.
	blockedFor = time.Second
	// policyLag is how long a cluster may take to apply its policies to a new pod.
	policyLag = 5 * time.Second
)

// Isolates measures whether an experiment's namespace is cut off from others, in both directions. It runs two
// pods in a namespace with an experiment's network policy, and two in one without. Each pair must be able to
// connect, so that only isolation can explain a failure between the pairs.
func (c *Client) Isolates(ctx context.Context, owner Owner, rigImage cluster.Image) (isolates bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, defaultDeployTimeout)
	defer cancel()
	prefix := "shakedown-isolation-" + strings.ToLower(rand.Text()[:8])
	var sides [2]*Namespace
	for i, name := range []string{prefix + "-fenced", prefix + "-open"} {
		ref, createErr := c.Create(ctx, name, owner, "")
		if createErr != nil {
			return false, createErr
		}
		defer func() {
			cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
			defer cancel()
			err = errors.Join(err, c.Delete(cleanup, ref))
		}()
		if sides[i], err = c.Open(ctx, ref, History{}); err != nil {
			return false, err
		}
		defer sides[i].Close()
	}
	var starting errgroup.Group
	for i, side := range sides {
		starting.Go(func() error {
			return c.whilePodsCanStart(ctx, side.Name(), nil, func(ctx context.Context) error { return side.startPair(ctx, rigImage, i == 0) })
		})
	}
	if err := starting.Wait(); err != nil {
		return false, fmt.Errorf("measure isolation: %w", err)
	}
	var blocked [2]bool
	var trying errgroup.Group
	for i, side := range sides {
		trying.Go(func() (err error) { blocked[i], err = side.cutOffFrom(ctx, sides[1-i]); return err })
	}
	if err := trying.Wait(); err != nil {
		return false, fmt.Errorf("measure isolation: %w", err)
	}
	return blocked[0] && blocked[1], nil
}

// startPair runs two rigs, and returns once the neighbour has connected to the other.
func (n *Namespace) startPair(ctx context.Context, image cluster.Image, fenced bool) (err error) {
	plan := manifest.Instrumentation{Namespace: n.Name(), Labels: n.ref.Owner.labels(), RigImage: image}
	if plan.RigConfig, err = rigConfig(nil, plan, rig.NewToken()); err != nil {
		return err
	}
	harness, err := manifest.Harness(nil, plan)
	if err != nil {
		return err
	}
	var objects []manifest.Object
	for _, o := range harness {
		if o.MakesPods() {
			second := manifest.Object{Unstructured: o.DeepCopy()}
			second.SetName(neighbour)
			objects = append(objects, o, second)
		} else if fenced {
			objects = append(objects, o)
		}
	}
	if _, err := n.createOwn(ctx, objects); err != nil {
		return err
	}
	var pair unreadyObject
	if err := n.WaitFor(ctx, func() bool { pair.members = n.all(); return countReady(pair.members) == 2 || pair.cannotStart() }); err != nil {
		return fmt.Errorf("wait for the pods of %s: %w", n.Name(), err)
	}
	if pair.cannotStart() {
		return fmt.Errorf("the pods of %s cannot start: %s", n.Name(), someOf(pair.reasons(nil, nil), 2))
	}
	connected, err := n.reaches(ctx, neighbour, n.rigIP(), routingTimeout)
	if err == nil && !connected {
		return fmt.Errorf("two pods in %s cannot reach each other, so a blocked connection would prove nothing", n.Name())
	}
	return err
}

func (n *Namespace) cutOffFrom(ctx context.Context, other *Namespace) (blocked bool, err error) {
	deadline := time.Now().Add(policyLag)
	err = wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		last := time.Now().After(deadline)
		connected, err := n.reaches(ctx, neighbour, other.rigIP(), blockedFor)
		blocked = err == nil && !connected
		return blocked || last, err
	})
	return blocked, err
}
