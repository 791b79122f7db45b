package live

import (
	"context"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/podlog"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/scenarios"
)

// Incidents leaves out what cannot be read, since none of it decides a verdict.
func (n *Namespace) Incidents(ctx context.Context, origin, begun time.Time) (incidents evidence.Incidents) {
	if n.watch(ctx) == nil {
		incidents.Crashes = n.kube.History().Crashes(origin, begun)
		incidents.Warnings, _ = n.kube.Warnings(ctx, begun)
		incidents.Turnover, _ = n.rig.Turnover(ctx)
	}
	return incidents
}

// Logs returns warning messages and the containers' output, scrubbed of known secrets.
func (n *Namespace) Logs(ctx context.Context) ([]podlog.Log, error) {
	if err := n.watch(ctx); err != nil {
		return nil, err
	}
	if err := n.readSecrets(ctx); err != nil {
		return nil, err
	}
	logs, err := n.kube.Logs(ctx)
	for i, log := range logs {
		logs[i] = log.Scrubbed(n.Secrets())
	}
	return logs, err
}

// followLogs keeps the logs of pods that are about to go. It waits only briefly, since a gate's caller may be waiting too.
func (n *Namespace) followLogs(target scenarios.Workload) {
	ctx, begun := context.WithTimeout(n.lifetime, 300*time.Millisecond)
	go func() {
		defer begun()
		n.kube.FollowLogs(n.lifetime, target)
	}()
	<-ctx.Done()
}

// Traffic keeps the record of this pass on this machine, and returns what evidence may hold of it.
func (e *Environment) Traffic(ctx context.Context, rest time.Duration, marks []traffic.Mark, reading traffic.Reading) (*traffic.Digest, error) {
	if err := e.connect(ctx); err != nil {
		return nil, err
	}
	asked := time.Now()
	record, err := e.rig.Traffic(ctx)
	if err != nil {
		return nil, err
	}
	// A node in a virtual machine has a clock of its own.
	if record.Until.Before(asked) || record.Until.After(time.Now()) {
		record.Shift(asked.Sub(record.Until))
	}
	if reading.Unprobed, err = e.unprobed(ctx); err != nil {
		return nil, err
	}
	record.Rest, record.Marks, record.Glossary, reading.Hosts = rest, marks, map[string]string{}, e.knownHosts()
	digest, secrets := record.Reduce(reading), e.Secrets()
	for i, x := range record.Exchanges {
		hash := reading.Hash(x.Summary)
		if _, known := record.Glossary[hash]; !known {
			record.Glossary[hash] = secrets.Scrub(x.Summary)
		}
		record.Exchanges[i].Summary = record.Glossary[hash]
	}
	record.Earlier = nil
	return &digest, disk.Save(e.config.Traffic, record)
}

// unprobed lists the faults' targets that no probe has connected to, or runs a command in.
func (e *Environment) unprobed(ctx context.Context) (targets []string, _ error) {
	// A connection may be older than the pass that uses it.
	const ever = 365 * 24 * time.Hour
	activity, err := e.rig.Activity(ctx, ever)
	probes := e.scenario.Actions()
	for alias := range judge.Operations(e.scenario) {
		operation := e.definition(alias)
		probes = slices.Concat(probes, operation.Setup, operation.Start, operation.Observe)
	}
	for _, in := range e.injections {
		target := in.Fault.Target
		reached := target.Name == ""
		for _, pod := range e.kube.Pods(target) {
			reached = reached || activity[string(pod.UID)].Probed
		}
		for _, p := range probes {
			reached = reached || p.Reach().Target == target || p.Reach().Each == target
		}
		if !reached {
			targets = append(targets, target.String())
		}
	}
	return targets, err
}

func (n *Namespace) knownHosts() traffic.Hosts {
	hosts := traffic.Hosts{Outside: slices.Clone(n.project.IgnoreHosts)}
	for _, service := range manifest.Objects(n.config.Deployment.Objects).Services() {
		hosts.Services = append(hosts.Services, service.Name)
	}
	for _, witness := range n.project.Witnesses {
		hosts.Outside = append(hosts.Outside, witness.Hosts...)
	}
	for _, host := range n.project.Egress {
		hosts.Outside = append(hosts.Outside, host.Host)
	}
	return hosts
}
