package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

const defaultDeployTimeout = 3 * time.Minute

// A Deployment is a candidate, as it goes into one namespace.
type Deployment struct {
	Objects []manifest.Object
	// Plan needs only the part that does not depend on the namespace.
	Plan manifest.Instrumentation
	// Rig is bound to the namespace by RigToken. Every attempt must pass the same one.
	Rig      *rig.Client
	RigToken string
	// OperatorSecrets holds the values that the project's secrets may name.
	OperatorSecrets map[string]string
	// Log, if set, receives the API server's reasons for rejecting objects. They may quote the objects.
	Log io.Writer
}

// Deploy applies a candidate under the rig's watch, and returns no findings once all of it is ready and its Services
// route. Objects that exist are left alone, so a second attempt finishes what the first one began.
func (n *Namespace) Deploy(ctx context.Context, d Deployment) (verdict.Findings, error) {
	var findings verdict.Findings
	err := n.client.whilePodsCanStart(ctx, n.Name(), d.Log, func(ctx context.Context) (err error) {
		findings, err = n.deploy(ctx, d)
		return err
	})
	if finding, known := verdict.AsFinding(err); known {
		return append(findings, finding), nil
	}
	if err != nil {
		return nil, fmt.Errorf("deploy to %s: %w", n.Name(), err)
	}
	return findings, nil
}

func (n *Namespace) deploy(ctx context.Context, d Deployment) (verdict.Findings, error) {
	var refused verdict.Findings
	for _, refusal := range manifest.Check(d.Objects, d.Plan.Project) {
		refused = append(refused, refusal.Finding())
	}
	if len(refused) > 0 {
		return refused, nil
	}
	if err := n.Verify(ctx); err != nil {
		return nil, err
	}
	timeout := cmp.Or(d.Plan.Project.Deploy.Timeout.Std(), defaultDeployTimeout)
	deadline := time.Now().Add(timeout)
	d.Plan.Namespace, d.Plan.Labels = n.Name(), n.ref.Owner.labels()
	enrolment, err := n.prepare(ctx, d)
	if err != nil {
		return nil, err
	}
	objects, err := manifest.Instrument(d.Objects, d.Plan)
	if err != nil {
		return nil, err
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	r, err := n.watchRollout(watching, objects)
	if err != nil {
		return nil, err
	}
	for _, wave := range waves(objects) {
		if findings, err := n.applyWave(ctx, wave, d, enrolment); err != nil || len(findings) > 0 {
			return findings, err
		}
		r.awaited = append(r.awaited, wave...)
		if findings, err := r.await(ctx, slices.DeleteFunc(wave, func(o manifest.Object) bool { return !o.Awaited }), deadline, timeout); err != nil || len(findings) > 0 {
			return findings, err
		}
	}
	for {
		if findings, err := r.await(ctx, objects, deadline, timeout); err != nil || len(findings) > 0 {
			return findings, err
		}
		// With no readiness probe, a container that crashes looks ready for a moment.
		if err := r.awaitRouting(ctx, d.Rig); err != nil || len(r.unreadyObjects()) == 0 {
			return nil, err
		}
	}
}

// prepare makes the project's secrets, and what the rig needs to take the namespace on.
func (n *Namespace) prepare(ctx context.Context, d Deployment) (enrolment rig.Enrolment, err error) {
	secrets, err := secretObjects(d.Plan, d.OperatorSecrets)
	if err != nil {
		return enrolment, err
	}
	var group errgroup.Group
	group.Go(func() error { return n.createOwn(ctx, secrets) })
	group.Go(func() error { return n.entrust(ctx, d.RigToken) })
	group.Go(func() (err error) { enrolment, err = n.enrolment(ctx, d); return err })
	err = group.Wait()
	return enrolment, err
}

func waves(objects []manifest.Object) [][]manifest.Object {
	byNumber := map[int][]manifest.Object{0: nil} // with no objects at all, the namespace must still be enrolled
	for _, o := range objects {
		byNumber[o.Wave] = append(byNumber[o.Wave], o)
	}
	var waves [][]manifest.Object
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		waves = append(waves, byNumber[number])
	}
	return waves
}

// secretObjects generates new values at every call. A retry keeps the first attempt's values, because an
// existing Secret is left alone.
func secretObjects(plan manifest.Instrumentation, operator map[string]string) ([]manifest.Object, error) {
	var objects []manifest.Object
	for _, name := range slices.Sorted(maps.Keys(plan.Project.Secrets)) {
		secret := &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{label.Secret: "true"}},
			// The kubelet also keeps no watch on an immutable Secret.
			Immutable: new(true),
			Data:      map[string][]byte{},
		}
		for key, source := range plan.Project.Secrets[name] {
			value, found := rand.Text(), true
			if source.Operator != "" {
				value, found = operator[source.Operator]
			}
			if !found {
				return nil, verdict.Finding{Code: verdict.SecretMissing, Check: "secret/" + name, Detail: "the operator's settings have no secret " + source.Operator}
			}
			secret.Data[key] = []byte(value)
		}
		o, err := manifest.Own(secret, plan)
		if err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// Secrets reads back the project's Secrets, by name and key.
func (n *Namespace) Secrets(ctx context.Context) (map[string]map[string]string, error) {
	list, err := n.client.core.Secrets(n.Name()).List(ctx, metav1.ListOptions{LabelSelector: label.Secret})
	if err != nil {
		return nil, fmt.Errorf("read the secrets of %s: %w", n.Name(), err)
	}
	secrets := map[string]map[string]string{}
	for _, secret := range list.Items {
		secrets[secret.Name] = map[string]string{}
		for key, value := range secret.Data {
			secrets[secret.Name][key] = string(value)
		}
	}
	return secrets, nil
}
