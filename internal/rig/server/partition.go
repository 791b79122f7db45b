//go:build linux

package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/tap"
)

// soundingTime is far longer than a packet takes from one pod to another.
const soundingTime = 200 * time.Millisecond

// A partition is kept after it ends, so that a late inject does nothing.
type partition struct {
	namespace *namespace

	mu    sync.Mutex
	state rig.State
	// asked is the request that applied it.
	asked  rig.PartitionRequest
	expiry *time.Timer
	until  time.Time
	// dropped has an entry for each pod that has had its rules.
	dropped map[*pod]int
}

func (n *namespace) partition(ctx context.Context, request rig.PartitionRequest) (rig.Partition, error) {
	if request.ID == "" {
		return rig.Partition{}, rig.Problemf(rig.Invalid, "a partition needs an ID")
	}
	n.mu.Lock()
	if n.partitions[request.ID] == nil {
		n.partitions[request.ID] = &partition{namespace: n, dropped: map[*pod]int{}}
	}
	p := n.partitions[request.ID]
	n.mu.Unlock()

	report, victim, others, err := p.execute(request)
	if err == nil && (request.Verb == rig.Read || request.Verb == rig.Restore) {
		report.DeliveredIn, report.DeliveredOut = sound(ctx, victim, others)
	}
	return report, err
}

// repartition follows a pod that has come or gone. A new one is on its side before its first packet.
func (n *namespace) repartition() (err error) {
	n.mu.Lock()
	all := slices.Collect(maps.Values(n.partitions))
	n.mu.Unlock()
	for _, p := range all {
		p.mu.Lock()
		if p.state == rig.Applied {
			err = errors.Join(err, p.apply())
		}
		p.mu.Unlock()
	}
	return err
}

func (p *partition) execute(request rig.PartitionRequest) (report rig.Partition, victim *pod, others []*pod, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch request.Verb {
	case rig.Inject:
		err = p.inject(request)
	case rig.Renew:
		err = p.renew()
	case rig.Restore:
		err = p.end(rig.Restored)
	case rig.Read:
	default:
		err = rig.Problemf(rig.Invalid, "a fault has no verb %q", request.Verb)
	}
	victim, others = p.sides()
	return rig.Partition{State: p.state, Dropped: p.count(), Others: len(others)}, victim, others, err
}

// inject leaves a partition that failed halfway as applied, for the restoration or the lease to undo.
func (p *partition) inject(request rig.PartitionRequest) error {
	if p.state != rig.Unknown {
		return nil
	}
	if !slices.ContainsFunc(p.namespace.livePods(), func(live *pod) bool { return live.UID == request.Victim }) {
		return rig.Problemf(rig.WrongTarget, "the pod is not one of this namespace's")
	}
	p.state, p.asked = rig.Applied, request
	p.expiry = time.AfterFunc(rig.LeaseOf(request.Lease), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.end(rig.Lapsed) != nil {
			p.state = rig.Lapsed // the kernel's own lease ends it
		}
	})
	// The second pass finds the connections that were made while the first installed its rules.
	return errors.Join(p.renew(), p.apply())
}

func (p *partition) renew() error {
	if p.state != rig.Applied {
		return nil
	}
	lease := rig.LeaseOf(p.asked.Lease)
	p.expiry.Reset(lease)
	// The kernel's lease is for a rig that dies. It must not end first, unnoticed.
	p.until = time.Now().Add(lease + time.Second)
	return p.apply()
}

func (p *partition) end(state rig.State) (err error) {
	if p.state.Ended() {
		return nil
	}
	for _, member := range p.members() {
		err = errors.Join(err, member.tap.Cut(p.asked.ID, tap.Cut{}))
	}
	if err == nil {
		p.state = state
	}
	return err
}

// sides has no others once the victim has gone.
func (p *partition) sides() (victim *pod, others []*pod) {
	for _, live := range p.namespace.livePods() {
		if live.UID == p.asked.Victim {
			victim = live
		} else if len(p.asked.From) == 0 || slices.Contains(p.asked.From, live.Workload) {
			others = append(others, live)
		}
	}
	if victim == nil {
		return nil, nil
	}
	return victim, others
}

// members are the live pods that have had the partition's rules.
func (p *partition) members() []*pod {
	return slices.DeleteFunc(p.namespace.livePods(), func(live *pod) bool { _, has := p.dropped[live]; return !has })
}

// apply installs rules at both ends, since a caller that dials a Service does not know which pod answers.
func (p *partition) apply() (err error) {
	cuts := map[*pod]*tap.Cut{}
	victim, others := p.sides()
	for _, member := range slices.Concat(p.members(), others, []*pod{victim}) {
		if member != nil {
			cuts[member] = &tap.Cut{Until: p.until}
		}
	}
	open := p.namespace.proxy.Connections()
	block := func(from, to *pod) {
		cuts[from].To, cuts[to].From = append(cuts[from].To, to.ip), append(cuts[to].From, from.ip)
		for _, c := range open {
			switch [2]*network.Pod{c.Caller, c.Callee} {
			case [2]*network.Pod{&from.Pod, &to.Pod}:
				cuts[from].Sending = append(cuts[from].Sending, c.Port)
			case [2]*network.Pod{&to.Pod, &from.Pod}:
				cuts[to].Receiving = append(cuts[to].Receiving, c.Port)
			}
		}
	}
	for _, other := range others {
		if p.asked.Inbound {
			block(other, victim)
		}
		if p.asked.Outbound {
			block(victim, other)
		}
	}
	if victim != nil && len(p.asked.From) == 0 {
		cuts[victim].AllIn, cuts[victim].AllOut = p.asked.Inbound, p.asked.Outbound
	}
	for member, cut := range cuts {
		err = errors.Join(err, member.tap.Cut(p.asked.ID, *cut))
		p.dropped[member] = member.tap.Dropped(p.asked.ID)
	}
	return err
}

func (p *partition) count() (total int) {
	for _, member := range p.members() {
		p.dropped[member] = max(p.dropped[member], member.tap.Dropped(p.asked.ID))
	}
	for _, dropped := range p.dropped {
		total += dropped
	}
	return total
}

// sound sends one packet each way between a victim and each of some others, and counts those that arrive.
func sound(ctx context.Context, victim *pod, others []*pod) (in, out int) {
	sent := time.Now()
	for _, other := range others {
		other.tap.Sound(victim.ip)
		victim.tap.Sound(other.ip)
	}
	heard := func(at, from *pod) int {
		if last, ever := at.soundings.Load(from.UID); ever && last.(time.Time).After(sent) {
			return 1
		}
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, soundingTime)
	defer cancel()
	for in+out < 2*len(others) && sleep.For(ctx, 2*time.Millisecond) == nil {
		in, out = 0, 0
		for _, other := range others {
			in, out = in+heard(victim, other), out+heard(other, victim)
		}
	}
	return in, out
}
