//go:build real

package torture

import (
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

const (
	cutOff      = "fault: {kind: partition, target: deployment/worker, from: deployment/store, for: 1s}\n" + gate
	throttled   = "fault: {kind: cpu, target: deployment/worker, limit: 10m, for: 1s}\n" + gate
	rolled      = "fault: {kind: rollout, target: deployment/store}\n" + gate
	unlooked    = "fault: {kind: dns, target: deployment/worker, match: 'name.startsWith(\"store.\")', for: 1s}\nsteps: [inject, start]\n"
	answerLost  = "fault: {kind: http, link: store, forward: true, drop: true, times: 2, for: 5s}\n" + gate
	hookedTwice = "fault: {kind: callback, witness: payments, copies: 2, for: 1s}\n" + gate
)

var onePatch = []string{"patch deployments"}

// moreKinds each leave something in another place: the kernel, a cgroup, a template or the rig.
var moreKinds = []trial{
	{name: "partition", scenario: cutOff, meddle: isCutOff},
	{name: "cpu", scenario: throttled, meddle: isThrottled},
	{name: "rollout", scenario: rolled, lands: onePatch},
	{name: "dns", scenario: unlooked},
	{name: "http", scenario: answerLost},
	{name: "callback", scenario: hookedTwice},
}

// ofEachKind holds each at a point. Its own meddle is kept only where the fault is in force.
func ofEachKind(prefix, at string, adapt func(*trial)) (cases []trial) {
	for _, c := range moreKinds {
		if c.name, c.at, c.inspect = prefix+"-"+c.name, at, undoneAndFree; at != inForce {
			c.meddle = nil
		}
		adapt(&c)
		cases = append(cases, c)
	}
	return cases
}

func leasedKinds(prefix string, adapt func(*trial)) []trial {
	return slices.DeleteFunc(ofEachKind(prefix, inForce, adapt), func(c trial) bool { return c.scenario == rolled })
}

var kindBatches = []batch{
	{group: crashes, name: "kinds-crash", prepare: callBack, play: crash(killBoth), cases: ofEachKind("crash", "injected", func(c *trial) {
		c.orGap, c.sample = true, c.scenario == cutOff || c.scenario == rolled
	})},
	{group: crashes, name: "kinds-late", prepare: callBack, play: injectLate, cases: ofEachKind("late-inject", lastMoment, func(c *trial) {
		c.want, c.says, c.inspect = verdict.FaultNotActivated, "restored already", isWhole
	})},
	{group: nobody, name: "kinds-terminated", prepare: callBack, play: terminate, cases: ofEachKind("terminated", inForce, func(*trial) {})},
	{group: nobody, name: "kinds-leases", prepare: callBack, play: leaveAlone, cases: leasedKinds("lease", func(c *trial) {
		c.want, c.meanwhile = verdict.FaultLapsed, lapses
	})},
	{group: outages, name: "kinds-rig-killed", prepare: callBack, play: loseRig(killRig), cases: leasedKinds("rig-killed-in", func(c *trial) {
		c.spoilsRig, c.want, c.says, c.inspect = true, verdict.TargetChanged, "the rig restarted", func(s *scene) { faultIsGone(s); isNotThrottled(s) }
	})},
	{group: targets, name: "kinds-changed", cases: []trial{
		changed("partition-victim-replaced-at-last-moment", cutOff, lastMoment, replacePod, "deleted or replaced"),
		changed("cpu-victim-replaced-at-last-moment", throttled, lastMoment, replacePod, "deleted or replaced"),
	}},
	{group: falsePasses, name: "kinds-missed", cases: []trial{
		{
			name: "http-matches-nothing", want: verdict.FaultNotActivated, says: "no matching HTTP call",
			scenario: "fault: {kind: http, link: store, match: path == '/absent', drop: true, within: 3s}\n" + gate,
		},
		{
			name: "http-times-left", want: verdict.FaultTooShort, says: "`times` left",
			scenario: "fault: {kind: http, link: store, delay: 10ms, times: 9, for: 1s}\n" + gate,
		},
		{
			name: "partition-met-no-packet", want: verdict.FaultNotActivated, says: "no packet",
			scenario: "fault: {kind: partition, target: deployment/api, from: deployment/store, within: 3s}\n" + gate,
		},
		{
			name: "rollout-never-ready", lands: onePatch, want: verdict.NotConverged, says: "0 of 1 new pods ready",
			scenario: "fault: {kind: rollout, target: deployment/store, within: 3s}\nconverge: {deadline: 5s}\n" + onlyOldPodsStart,
		},
	}},
}

// onlyOldPodsStart lets one pod of the store exist at a time, so a new one waits for ever for the old one to go.
const onlyOldPodsStart = `patches:
  - patch: |
      {kind: Deployment, metadata: {name: store}, spec: {template: {spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
        [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: store}}}]}}}}}}
`

func callBack(r *run) {
	r.repo.Edit("shakedown.yaml", "    respond:", "    callbacks: {url: 'http://api:8080/ready'}\n    respond:")
}

func reachesStore(s *scene) bool {
	return s.ask("worker", "/reaches/"+s.pod("store").Status.PodIP+":8080") == "true"
}

func isCutOff(s *scene) {
	if reachesStore(s) {
		s.Errorf("the worker reaches the store")
	}
}

var noQuota = regexp.MustCompile(`^(-1|max)\b`)

func hasQuota(s *scene) bool {
	return !noQuota.Match(s.workerCgroup("cpu/cpu.cfs_quota_us", "cpu.max"))
}

func isThrottled(s *scene) {
	if !hasQuota(s) {
		s.Errorf("the worker has no quota to lose")
	}
}

func isNotThrottled(s *scene) {
	s.until("the worker's quota to go", func() bool { return !hasQuota(s) })
}

func isWhole(s *scene) {
	if hasQuota(s) || !reachesStore(s) || s.ask("worker", "/reaches/store:8080") != "true" {
		s.Errorf("the worker is left throttled or cut off")
	}
}

func undoneAndFree(s *scene) {
	undoneOnce(s)
	isWhole(s)
}

func lapses(s *scene) {
	s.until("the fault to lapse", func() bool {
		switch {
		case strings.HasSuffix(s.name, "partition"):
			return reachesStore(s)
		case strings.HasSuffix(s.name, "cpu"):
			return !hasQuota(s)
		}
		return s.link("fault").State == rig.Lapsed
	})
}
