// Package live is an experiment's environment on a real cluster: one namespace, its rig, and the
// operations that run in it.
package live

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/probe"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// Config describes one namespace.
type Config struct {
	// State is a private file, from which another process can take over.
	State       string
	Client      *kube.Client
	ClusterUID  string
	Namespace   string
	Owner       kube.Owner
	PodSecurity string
	// Token opens the rig's controls, unless the state has one already.
	Token string
	// Deployment lacks only the rig's token.
	Deployment kube.Deployment
	// Contract is the digest to pin, and CheckContract finds a change to its files.
	Contract      string
	CheckContract func(context.Context) error
	// Known are the operator's secrets.
	Known redact.Secrets
	// Turns has room for as many deployments as may be starting at once.
	Turns chan struct{}
}

// An Environment runs one scenario in a Namespace. It implements experiment.Environment.
type Environment struct {
	*Namespace
	scenario scenarios.Scenario
}

// Open prepares an experiment's environment, or takes it over from another process.
func Open(config Config, scenario scenarios.Scenario) (*Environment, error) {
	namespace, err := OpenNamespace(config)
	if err != nil {
		return nil, err
	}
	return &Environment{Namespace: namespace, scenario: scenario}, nil
}

// A Namespace is one deployment of the candidate, with its rig. It knows nothing of scenarios.
type Namespace struct {
	config    Config
	project   scenarios.Project
	workloads []scenarios.Workload
	// explained holds the last thing that the log was told about each probe.
	explained sync.Map
	// life outlasts any one call: start probes run beside the later steps.
	life context.Context
	end  context.CancelFunc

	connecting sync.Mutex
	namespace  *kube.Namespace
	rig        *rig.Client
	prober     *probe.Prober
	// tunnel is nil until Expose.
	tunnel *tunnel

	mu      sync.Mutex
	state   state
	written []byte
	secrets field.Set
	known   redact.Secrets
	scopes  map[string]*probe.Scope
	early   *probe.Scope
}

// state is what must survive the process.
type state struct {
	Ref     kube.Ref     `json:"ref"`
	History kube.History `json:"history"`
	// Deployed is true once everything has been ready. Preflight checks that it still is.
	Deployed bool `json:"deployed,omitempty"`
	// Token opens the rig's controls, and Instance is the one rig process that we trust.
	Token    string `json:"token"`
	Instance string `json:"instance,omitempty"`

	Pass evidence.Event `json:"pass,omitempty"`
	// Zero is where the harness's counters stood when the pass began.
	Zero field.Set `json:"zero,omitempty"`
	// OOMKills holds each container's cgroup counter, by workload and container ID.
	OOMKills   map[string]map[string]int `json:"oom_kills"`
	Operations map[string]*operation     `json:"operations"`
	// Actions is false for an action that was sent, and true once it was answered.
	Actions map[string]bool `json:"actions"`
	// ActionFields are the fields of the do, inject and restore probes.
	ActionFields field.Set `json:"action_fields,omitempty"`
	Early        early     `json:"early,omitzero"`
	// GateWasHolding is what the gate showed just before the mutation.
	GateWasHolding *bool `json:"gate_was_holding,omitempty"`
}

// OpenNamespace reads the state, and connects only when asked for something.
func OpenNamespace(config Config) (*Namespace, error) {
	s, found, err := disk.Load[state](config.State)
	if err != nil {
		return nil, err
	}
	if !found {
		s = state{Token: config.Token, OOMKills: map[string]map[string]int{}, Operations: map[string]*operation{}, Actions: map[string]bool{}}
		s.Ref = kube.Ref{ClusterUID: config.ClusterUID, Name: config.Namespace, Owner: config.Owner}
	}
	for _, o := range s.Operations {
		o.abandon()
	}
	l := &Namespace{config: config, project: config.Deployment.Plan.Project, state: s, known: config.Known, scopes: map[string]*probe.Scope{}}
	l.workloads = workloadsOf(config.Deployment.Objects)
	l.life, l.end = context.WithCancel(context.Background())
	return l, nil
}

// Close leaves the namespace as it is.
func (l *Namespace) Close() {
	l.end()
	l.connecting.Lock()
	defer l.connecting.Unlock()
	if l.rig != nil {
		l.prober.Close()
		l.rig.Close()
	}
	if l.namespace != nil {
		l.namespace.Close()
	}
}

// Secrets are the values that must never be shown.
func (l *Namespace) Secrets() redact.Secrets {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.known
}

// change alters the state, and returns once that is on disk.
func (l *Namespace) change(alter func(*state)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	alter(&l.state)
	for alias, scope := range l.scopes {
		if o := l.state.Operations[alias]; o != nil {
			o.Memory = scope.Memory()
		}
	}
	if l.early != nil {
		l.state.Early.Memory = l.early.Memory()
	}
	now, err := json.Marshal(l.state)
	if err != nil || bytes.Equal(now, l.written) {
		return err
	}
	if err = disk.Save(l.config.State, json.RawMessage(now)); err == nil {
		l.written = now
	}
	return err
}

// read copies the state. Its maps are shared, and need the lock.
func (l *Namespace) read() state {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// enter opens the namespace, after checking that it is still the one that we made.
func (l *Namespace) enter(ctx context.Context) error {
	l.connecting.Lock()
	defer l.connecting.Unlock()
	if l.namespace != nil {
		return nil
	}
	s := l.read()
	if s.Ref.UID == "" {
		return errors.New("the namespace has not been made")
	}
	namespace, err := l.config.Client.Open(ctx, s.Ref, s.History)
	if err == nil {
		l.namespace = namespace
	}
	return err
}

// connect also reaches the rig that preflight pinned, and reads the generated secrets back.
func (l *Namespace) connect(ctx context.Context) error {
	if err := l.enter(ctx); err != nil {
		return err
	}
	l.connecting.Lock()
	defer l.connecting.Unlock()
	if l.rig != nil {
		return nil
	}
	if err := l.learnSecrets(ctx); err != nil {
		return err
	}
	s := l.read()
	l.rig = rig.NewClient(l.dialRig, s.Token, s.Instance)
	l.prober = probe.New(reach{l.namespace, l.rig})
	l.prober.Log = l.config.Deployment.Log
	return nil
}

func (l *Namespace) learnSecrets(ctx context.Context) error {
	all, err := l.namespace.Secrets(ctx)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.secrets = field.Set{}
	for name, keys := range all {
		for key, value := range keys {
			l.secrets["secrets."+name+"."+key] = field.String(value)
			l.known = l.known.With(value)
		}
	}
	return nil
}
