//go:build linux

package server

import (
	"context"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/container"
	"github.com/shakedown/shakedown/internal/rig/proxy"
	"github.com/shakedown/shakedown/internal/rig/sender"
	"github.com/shakedown/shakedown/internal/rig/witness"
)

// firstWitness is in a range that is set aside for tests. A witness needs no Service, since no packet for its
// address ever leaves the caller's pod.
var firstWitness = netip.MustParseAddr("198.18.0.1")

// A namespace is one that the rig has been enrolled for. A request with its token can reach nothing else.
type namespace struct {
	node            Node
	name, tokenHash string
	fence           network.Fence
	witnesses       map[netip.Addr]*witness.Witness
	enrolled        rig.Enrolled
	relayed         []network.Link
	proxy           *proxy.Proxy
	controls        http.Handler
	close           context.CancelFunc
	// checkingRoutes lets one check run at a time.
	checkingRoutes sync.Mutex

	mu       sync.Mutex
	services map[netip.Addr]string
	// pods has every pod that there has been, by UID. addresses has nil for an address whose pod has gone.
	pods       map[string]*pod
	addresses  map[netip.Addr]*pod
	faults     map[string]*container.Fault
	partitions map[string]*partition
	passes     map[string]bool
	// routed holds the UIDs of the pods that the current check of a route has reached.
	routed map[string]bool
}

func newNamespace(node Node, tokenHash string, e rig.Enrolment) (*namespace, error) {
	n := &namespace{
		node: node, name: e.Name, tokenHash: tokenHash, fence: e.Fence, witnesses: map[netip.Addr]*witness.Witness{}, proxy: proxy.New(),
		pods: map[string]*pod{}, addresses: map[netip.Addr]*pod{}, faults: map[string]*container.Fault{}, passes: map[string]bool{}, routed: map[string]bool{},
	}
	n.relayed, n.partitions = e.Relayed, map[string]*partition{}
	exchange := sender.New(n.dial).Exchange
	if err := n.startWitnesses(e.Witnesses, witness.Surroundings{Send: exchange}); err != nil {
		return nil, err
	}

	mux := http.NewServeMux()
	mux.Handle("POST "+rig.PathRouting, control(n.checkRoutes))
	mux.Handle("POST "+rig.PathStatus, control(n.status))
	mux.Handle("POST "+rig.PathRecount, control(n.recount))
	mux.Handle("POST "+rig.PathActivity, control(n.activity))
	mux.Handle("POST "+rig.PathTraffic, control(n.traffic))
	mux.Handle("POST "+rig.PathTurnover, control(n.turnover))
	mux.Handle("POST "+rig.PathGate, control(n.gate))
	mux.Handle("POST "+rig.PathLink, control(n.linkFault))
	mux.Handle("POST "+rig.PathContainer, control(n.containerFault))
	mux.Handle("POST "+rig.PathPartition, control(n.partition))
	mux.Handle("POST "+rig.PathExchange, control(exchange))
	mux.HandleFunc("POST "+rig.PathTunnel, n.tunnel)
	n.controls = mux
	return n, nil
}

func (n *namespace) startWitnesses(all []rig.Witness, around witness.Surroundings) (err error) {
	var hosts []string
	for _, w := range all {
		hosts = append(hosts, w.Hosts...)
	}
	if len(hosts) > 0 {
		if around.TLS, n.enrolled.Authority, err = witness.Certify(hosts); err != nil {
			return err
		}
	}
	var lifetime context.Context
	lifetime, n.close = context.WithCancel(context.Background())
	address := firstWitness
	for _, config := range all {
		n.witnesses[address], address = witness.New(lifetime, config, around), address.Next()
	}
	return nil
}

func (n *namespace) setServices(services map[netip.Addr]string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.services = services
}

// locate says what has an address. Inside is also true for that of a pod that has gone.
func (n *namespace) locate(address netip.Addr) (p *pod, service string, inside bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p, inside = n.addresses[address]
	return p, n.services[address], inside || n.services[address] != ""
}

func (n *namespace) livePods() []*pod {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(n.addresses)), func(p *pod) bool { return p == nil })
}

// cgroup is nil for a pod that is not this namespace's.
func (n *namespace) cgroup(uid string) *container.Pod {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.pods[uid]; p != nil {
		return p.cgroup
	}
	return nil
}

func (n *namespace) status(context.Context, struct{}) (rig.Status, error) {
	status := rig.Status{Witnesses: map[string]rig.Tally{}, OOMKills: map[string]rig.OOMKills{}, Holding: n.proxy.Holding()}
	for _, w := range n.witnesses {
		status.Witnesses[w.Name] = w.Tally()
	}
	n.mu.Lock()
	pods := maps.Clone(n.pods)
	n.mu.Unlock()
	for uid, p := range pods {
		kills := p.cgroup.OOMKills()
		kills.Workload = p.Workload
		status.OOMKills[uid] = kills
	}
	return status, nil
}

func (n *namespace) recount(_ context.Context, request rig.RecountRequest) (struct{}, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.passes[request.Pass] {
		n.passes[request.Pass] = true
		n.proxy.Forget()
		for _, w := range n.witnesses {
			w.Recount()
		}
		for _, p := range n.pods {
			p.census = p.cgroup.Census()
		}
	}
	return struct{}{}, nil
}

func (n *namespace) activity(_ context.Context, request rig.ActivityRequest) (map[string]rig.Activity, error) {
	since, all := time.Now().Add(-request.Within), map[string]rig.Activity{}
	for _, p := range n.livePods() {
		// Every replica of a controller watches the API server, whether or not it has any of the work.
		partners := slices.DeleteFunc(n.proxy.Partners(&p.Pod, since), func(partner string) bool {
			return slices.ContainsFunc(n.fence.APIServer, func(a netip.AddrPort) bool { return a.String() == partner })
		})
		all[p.UID] = rig.Activity{Partners: partners, Probed: p.probed.Load() > since.UnixNano()}
	}
	return all, nil
}

func (n *namespace) turnover(context.Context, struct{}) (map[string]int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	replaced := map[string]int{}
	for _, p := range n.pods {
		if count := p.cgroup.Census().Turnover(p.census); count > 0 {
			replaced[p.Workload] += count
		}
	}
	return replaced, nil
}

func (n *namespace) traffic(context.Context, struct{}) (traffic.Record, error) {
	return n.proxy.Traffic(), nil
}

func (n *namespace) gate(ctx context.Context, request rig.GateRequest) (rig.Gate, error) {
	named := func(w *witness.Witness) bool { return w.Name == request.Witness }
	if request.Witness != "" && !slices.ContainsFunc(slices.Collect(maps.Values(n.witnesses)), named) {
		return rig.Gate{}, rig.Problemf(rig.Invalid, "the namespace has no witness %q", request.Witness)
	}
	held, err := n.proxy.Gate(ctx, request)
	if caller := n.cgroup(held.Caller); held.Holding && caller != nil {
		held.Container = caller.Owner(held.Socket)
	}
	return held.Gate, err
}

func (n *namespace) linkFault(_ context.Context, request rig.LinkRequest) (rig.LinkFault, error) {
	return n.proxy.Fault(request)
}

func (n *namespace) containerFault(_ context.Context, order rig.Order) (rig.ContainerFault, error) {
	if order.ID == "" {
		return rig.ContainerFault{}, rig.Problemf(rig.Invalid, "an order needs the fault's ID")
	}
	n.mu.Lock()
	if n.faults[order.ID] == nil {
		n.faults[order.ID] = new(container.Fault)
	}
	fault := n.faults[order.ID]
	n.mu.Unlock()
	return fault.Execute(n.cgroup(order.Pod), order)
}
