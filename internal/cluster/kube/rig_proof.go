package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// provedAnnotation is on the rig's pod, and names the instance that has been proved.
const provedAnnotation = label.Prefix + "proved"

// The pod that tries the rig, and the witness that it calls.
const proof, proofWitness = "proof", "witness"

// proveRig runs a pod whose first packet goes to the API server, which any unfenced pod can reach.
func (c *Client) proveRig(ctx context.Context, setup RigSetup, rigPod Pod, instance string) (err error) {
	ref, err := c.Create(ctx, "shakedown-proof-"+strings.ToLower(rand.Text()[:8]), setup.Owner, "")
	if err != nil {
		return err
	}
	defer func() {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		err = errors.Join(err, c.Delete(cleanup, ref))
	}()
	n, err := c.Open(ctx, ref, History{})
	if err != nil {
		return err
	}
	defer n.Close()
	token := rig.NewToken()
	client := rig.NewClient(c.DialRig, rig.Credentials{Instance: instance, Namespace: ref.UID, Token: token})
	defer client.Close()
	if err := n.startProof(ctx, setup, client, token); err != nil {
		return fmt.Errorf("start the pod that tries the rig: %w", err)
	}
	if err := c.whilePodsCanStart(ctx, n.Name(), setup.Log, func(ctx context.Context) error { return n.awaitProof(ctx, setup, client) }); err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, provedAnnotation, instance)
	_, err = c.core.Pods(rigPod.Namespace).Patch(ctx, rigPod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (n *Namespace) startProof(ctx context.Context, setup RigSetup, client *rig.Client, token string) error {
	apiServer, err := n.client.apiServer(ctx)
	if err != nil {
		return err
	}
	if err := n.entrust(ctx, token); err != nil {
		return err
	}
	if _, err := client.Enrol(ctx, rig.Enrolment{Name: n.Name(), Witnesses: []rig.Witness{{Name: proofWitness, Witness: scenarios.Witness{Port: 80, Identity: "path"}}}}); err != nil {
		return err
	}
	_, err = n.pods().Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: proof},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(1)),
			Containers: []corev1.Container{{
				Name: proof, Image: setup.Image.Reference, ImagePullPolicy: corev1.PullNever,
				Command: []string{rig.Helper, "prove", apiServer[0].String(), net.JoinHostPort(proofWitness, "80")},
			}},
		},
	}, metav1.CreateOptions{})
	return err
}

// awaitProof wants the pod's word that it was refused, which is its call, and the rig's word that it refused.
func (n *Namespace) awaitProof(ctx context.Context, setup RigSetup, client *rig.Client) error {
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		record, err := client.Traffic(ctx)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(record.Exchanges, func(x traffic.Exchange) bool { return x.Verb == traffic.Connect && x.Outcome == traffic.Fenced }) &&
			slices.ContainsFunc(record.Exchanges, func(x traffic.Exchange) bool { return x.To == "witness/"+proofWitness && x.Outcome == "200" }) {
			return true, nil
		}
		if pod, exists := n.Pod(proof); exists && (pod.finished() || (unreadyObject{members: []Pod{pod}}).cannotStart()) {
			n.client.writeLog(ctx, setup.Log, pod, proof)
			return false, verdict.Found(verdict.ClusterUnhealthy,
				"the rig does not fence and intercept this cluster's pods, so nothing was deployed; `shakedown logs` has what a pod of ours saw")
		}
		return false, nil
	})
}
