package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// rigWorkload is what the rig's pod is pinned and reported as.
const rigWorkload = "pod/" + manifest.RigName

func rigConfig(objects []manifest.Object, plan manifest.Instrumentation, token string) (string, error) {
	if token == "" {
		return "", errors.New("the rig needs a token")
	}
	wiring, err := manifest.Wire(objects, plan.Project)
	if err != nil {
		return "", err
	}
	config := rig.Config{TokenHash: rig.HashToken(token), Domain: plan.Namespace + ".svc." + manifest.ClusterDomain}
	for _, route := range wiring.Routes {
		if route.Link {
			config.Links = append(config.Links, rig.Link{Name: route.Name, Port: route.Port, Upstream: route.Upstream, Witness: route.Witness})
		} else {
			config.Forwards = append(config.Forwards, rig.Forward{Port: route.Port, Upstream: route.Upstream})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wiring.Witnesses)) {
		respond := plan.Project.Witnesses[name].Respond
		witness := rig.Witness{
			Name: name, Port: wiring.Witnesses[name], Identity: plan.Project.Witnesses[name].Identity,
			Status: respond.Status, Headers: respond.Headers, After: respond.After.Std(),
		}
		if respond.JSON != nil {
			if witness.Body, err = json.Marshal(respond.JSON); err != nil {
				return "", fmt.Errorf("encode the answer of witness %s: %w", name, err)
			}
		}
		config.Witnesses = append(config.Witnesses, witness)
	}
	return config.Env(), nil
}

// reaches reports whether a rig's pod can connect to the ready port at an address, within some time.
func (n *Namespace) reaches(ctx context.Context, pod, ip string, within time.Duration) (bool, error) {
	address := scenarios.Address{Host: ip, Port: rig.ReadyPort}.String()
	output, err := n.Exec(ctx, pod, manifest.RigName, []string{rig.Entrypoint, "reach", address, within.String()}, nil)
	if err == nil && output.ExitCode != 0 && output.ExitCode != 1 {
		err = fmt.Errorf("the rig in %s could not try a connection: exit code %d: %s", n.Name(), output.ExitCode, output.Stderr)
	}
	return err == nil && output.ExitCode == 0, err
}

func (n *Namespace) rigIP() string {
	if pod, found := n.Pod(manifest.RigName); found {
		return pod.Status.PodIP
	}
	return ""
}
