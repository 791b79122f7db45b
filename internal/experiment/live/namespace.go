package live

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/cluster/health"
	"github.com/shakedown/shakedown/internal/cluster/kube"
	"github.com/shakedown/shakedown/internal/experiment/probe"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/scenarios"
)

// Config describes one namespace.
type Config struct {
	// State is the path of a private file, from which another process can take over.
	State string
	// Traffic is the path of a private file for the traffic record.
	Traffic     string
	Client      *kube.Client
	ClusterUID  string
	Namespace   string
	Owner       kube.Owner
	PodSecurity string
	// Token authenticates us to the rig, unless the state has a token already.
	Token string
	// Deployment is complete except for the rig and its token.
	Deployment kube.Deployment
	// Contract is the digest to pin, and CheckContract detects a change to the contract's files.
	Contract      string
	CheckContract func(context.Context) error
	// Known are the operator's secrets.
	Known redact.Secrets
	// Turns is a semaphore that limits how many deployments start at once.
	Turns chan struct{}
}

// A Namespace is one deployment of the candidate, under the rig's watch. It knows nothing of scenarios.
type Namespace struct {
	config  Config
	project scenarios.Project
	store   *store
	// lifetime lasts until Close. Start probes and tunnels use it, because they outlive the call that began them.
	lifetime context.Context
	cancel   context.CancelFunc

	connecting sync.Mutex
	kube       *kube.Namespace
	rig        *rig.Client
	// rigHealth is watched during a deployment. Afterwards every observation asks the rig, and shows a stall as a gap.
	rigHealth *health.Monitor
	prober    *probe.Prober
	// tunnel is nil until Expose.
	tunnel *tunnel

	mu sync.Mutex
	// secrets are the project's, under the names that probes use. known adds the operator's, for redaction.
	secrets field.Set
	known   redact.Secrets
}

// OpenNamespace reads the state file. It connects to the cluster only when a method needs to.
func OpenNamespace(config Config) (*Namespace, error) {
	store, err := openStore(config)
	if err != nil {
		return nil, err
	}
	config.Deployment.RigToken = store.read().Token
	n := &Namespace{config: config, project: config.Deployment.Plan.Project, store: store, known: config.Known}
	n.lifetime, n.cancel = context.WithCancel(context.Background())
	return n, nil
}

// Close drops the connections, and leaves the namespace as it is.
func (n *Namespace) Close() {
	n.cancel()
	n.connecting.Lock()
	defer n.connecting.Unlock()
	if n.prober != nil {
		n.prober.Close()
	}
	if n.rig != nil {
		n.rig.Close()
	}
	if n.kube != nil {
		n.kube.Close()
	}
}

// watch starts to watch the pods, after checking that the namespace is still the one that we made.
func (n *Namespace) watch(ctx context.Context) (err error) {
	n.connecting.Lock()
	defer n.connecting.Unlock()
	if n.kube != nil {
		return nil
	}
	s := n.store.read()
	if s.Ref.UID == "" {
		return errors.New("the namespace has not been made")
	}
	if n.kube, err = n.config.Client.Open(ctx, s.Ref, s.History); err != nil {
		return err
	}
	n.rig = rig.NewClient(n.config.Client.DialRig, n.credentials())
	n.rigHealth = health.NewMonitor(health.Part{Name: "the rig", Check: n.rig.Ping, Interval: 500 * time.Millisecond, Threshold: 2 * time.Second})
	return nil
}

func (n *Namespace) credentials() rig.Credentials {
	s := n.store.read()
	return rig.Credentials{Instance: s.Instance, Namespace: s.Ref.UID, Token: s.Token}
}

// connect is watch, and also prepares the prober.
func (n *Namespace) connect(ctx context.Context) error {
	if err := n.watch(ctx); err != nil {
		return err
	}
	n.connecting.Lock()
	defer n.connecting.Unlock()
	if n.prober != nil {
		return nil
	}
	if err := n.readSecrets(ctx); err != nil {
		return err
	}
	n.prober = probe.New(probeAccess{n.rig, n.kube})
	n.prober.Log = n.config.Deployment.Log
	return nil
}

// link says which connections a link means in this namespace.
func (n *Namespace) link(link scenarios.Link) (network.Link, error) {
	return n.config.Deployment.Plan.Link(link, n.config.Deployment.Objects)
}

// Secrets are the values that must never be shown.
func (n *Namespace) Secrets() redact.Secrets {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.known
}

// readSecrets reads the generated secrets back from the cluster, since they are stored nowhere else.
func (n *Namespace) readSecrets(ctx context.Context) error {
	all, err := n.kube.Secrets(ctx)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.secrets = field.Set{}
	for name, keys := range all {
		for key, value := range keys {
			n.secrets["secrets."+name+"."+key] = field.String(value)
			n.known = n.known.With(value)
		}
	}
	return nil
}

// newScope gives probes the project's secrets and a value for ${unique}, beside what they saved earlier.
func (n *Namespace) newScope(unique string, memory probe.Memory) *probe.Scope {
	n.mu.Lock()
	defer n.mu.Unlock()
	return probe.NewScope(n.secrets.With("", field.Set{"unique": field.String(unique)}), memory)
}

// probeAccess is how probes get into the namespace. The rig's tunnel goes straight to Services, so a probe
// never crosses a link and cannot be mistaken for the application's traffic.
type probeAccess struct {
	*rig.Client
	namespace *kube.Namespace
}

func (a probeAccess) Pods(workload scenarios.Workload) []probe.Pod {
	var pods []probe.Pod
	for _, pod := range a.namespace.Pods(workload) {
		if status, ok := pod.Container(""); ok && status.State.Running != nil && !pod.Terminating() {
			pods = append(pods, probe.Pod{Name: pod.Name, IP: pod.Status.PodIP})
		}
	}
	return pods
}

// cannotStart matches the errors of runc and crun. They have no code, and quote the command, which may hold a secret.
var cannotStart = regexp.MustCompile(`exec: "|executable file .* not found|exists but it is not executable`)

func (a probeAccess) Exec(ctx context.Context, pod, container string, command []string) ([]byte, int, error) {
	output, err := a.namespace.Exec(ctx, pod, container, command, nil)
	if output.Truncated {
		return nil, 0, scenarios.ErrTooLong
	} else if err != nil && cannotStart.MatchString(err.Error()) {
		return nil, 0, probe.Failure("its program is not in the image, or cannot be run")
	}
	return output.Stdout, output.ExitCode, err
}
