// Package scenarios defines the project file and the scenario format, and parses them strictly.
//
// Struct tags say more about a key: default gives its value when absent, format:"cel" marks an
// expression, format:"path" a path, format:"set" a list that was a single name at first, and order:"any" a list whose order means nothing. A key added later must be
// zero when absent or carry a default tag, so that contracts which do not use it keep their digest.
package scenarios

import (
	"embed"

	"github.com/shakedown/shakedown/internal/model/field"
)

// Version is the newest version of both formats that this program reads.
const Version = 1

// ProjectFile is the name of the project file, at the root of the application.
const ProjectFile = "shakedown.yaml"

// A Project says how an application is tested, built, deployed and observed.
type Project struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// CI runs first, in a clean checkout of the commit.
	CI []Command `json:"ci,omitempty"`
	// Images maps a repository that the manifests use to the way its image is made.
	Images map[string]Image `json:"images,omitempty"`
	Deploy Deploy           `json:"deploy"`
	// Secrets maps a Secret's name to its keys and their sources.
	Secrets map[string]map[string]SecretSource `json:"secrets,omitempty"`
	// Egress lists the outside hosts that the application may reach, if the operator allows them.
	Egress []Address `json:"egress,omitempty" order:"any"`
	// IgnoreHosts lists hosts that the application may try in vain when things go wrong, such as an error tracker's.
	IgnoreHosts []string `json:"ignore_hosts,omitempty" order:"any"`
	// Workers are the workloads whose restarts and OOM kills are counted.
	Workers    []Workload           `json:"workers,omitempty" order:"any"`
	Witnesses  map[string]Witness   `json:"witnesses,omitempty"`
	Links      map[string]Link      `json:"links,omitempty"`
	Operations map[string]Operation `json:"operations"`
	// Converge gives every scenario its defaults.
	Converge *Converge `json:"converge,omitempty"`
	// Explore says what a search may touch. Without it, only a draft may be searched.
	Explore *Explore `json:"explore,omitempty"`
	// E2E runs against a deployment of its own, given Service URLs and a kubeconfig for that namespace.
	E2E []Command `json:"e2e,omitempty"`
	// Protected lists further paths that belong to the reviewed contract.
	Protected []string `json:"protected,omitempty" format:"path" order:"any"`
	// Scenarios lists the scenario files, as patterns.
	Scenarios []string `json:"scenarios" format:"path" order:"any"`
}

// A Command is a shell command that passes by exiting 0.
type Command struct {
	Name string `json:"name"`
	Run  string `json:"run"`
	// Timeout defaults to 30 minutes.
	Timeout Duration `json:"timeout,omitempty" default:"30m"`
	// Tests names those that its output must show to have passed.
	Tests []string `json:"tests,omitempty" order:"any"`
}

// An Image is made in exactly one of four ways: go, command, dockerfile or ref.
type Image struct {
	// Go is a main package. Its binary is the whole image.
	Go string `json:"go,omitempty"`
	// Command writes an image tarball to $SHAKEDOWN_IMAGE_TAR.
	Command string `json:"command,omitempty"`
	// Inputs lists the paths that Command reads. With them, its image is reused until one changes.
	Inputs     []string `json:"inputs,omitempty" format:"path" order:"any"`
	Dockerfile string   `json:"dockerfile,omitempty" format:"path"`
	// Context is the Dockerfile's build context, by default the project's root.
	Context string            `json:"context,omitempty" format:"path"`
	Target  string            `json:"target,omitempty"`
	Args    map[string]string `json:"args,omitempty"`
	// Ref is an image in a registry.
	Ref string `json:"ref,omitempty"`
}

// Deploy says where the Kubernetes objects come from.
type Deploy struct {
	Sources []Source `json:"sources"`
	// Namespace is the one written in the sources, which the experiment's own replaces. With a chart,
	// it defaults to default.
	Namespace string `json:"namespace,omitempty"`
	// Fold lists further namespaces of the sources, whose objects join those of Namespace.
	Fold []string `json:"fold,omitempty" order:"any"`
	// Exclude lists objects to leave out, as kind/name.
	Exclude []string `json:"exclude,omitempty" order:"any"`
	Patches []Patch  `json:"patches,omitempty"`
	// Timeout is how long the objects may take to become ready, by default 3 minutes.
	Timeout Duration `json:"timeout,omitempty" default:"3m"`
	// PublishedOnly lets a run qualify although no image is built from the commit, as in a repository
	// that holds only a chart.
	PublishedOnly bool `json:"published_only,omitempty"`
}

// A Source is exactly one of plain manifests, a kustomization, a chart or a Compose project.
type Source struct {
	Manifests string   `json:"manifests,omitempty" format:"path"`
	Kustomize string   `json:"kustomize,omitempty" format:"path"`
	Helm      *Helm    `json:"helm,omitempty"`
	Compose   *Compose `json:"compose,omitempty"`
}

// Compose is a Compose project in the repository. It may be written as just its files.
type Compose struct {
	// Files are merged as `docker compose -f` merges them.
	Files    List[string] `json:"files" format:"path"`
	Profiles List[string] `json:"profiles,omitempty" order:"any"`
	// EnvFile stands in for .env, which git often ignores.
	EnvFile string `json:"env_file,omitempty" format:"path"`
}

// Helm is a chart in the repository.
type Helm struct {
	Chart string `json:"chart" format:"path"`
	// Release defaults to the project's name.
	Release string `json:"release,omitempty"`
	// Values lists values files, later ones winning.
	Values List[string] `json:"values,omitempty" format:"path"`
}

// A Patch is a strategic merge patch or a JSON patch, as in a kustomization.
type Patch struct {
	// Path is a file that holds the patch, relative to the project's root.
	Path   string       `json:"path,omitempty"`
	Patch  string       `json:"patch,omitempty"`
	Target *PatchTarget `json:"target,omitempty"`
}

// A PatchTarget selects the objects that a patch changes.
type PatchTarget struct {
	Group              string `json:"group,omitempty"`
	Version            string `json:"version,omitempty"`
	Kind               string `json:"kind,omitempty"`
	Name               string `json:"name,omitempty"`
	LabelSelector      string `json:"labelSelector,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// A SecretSource is the word generate, for a value made anew in each namespace, or {operator: NAME}.
type SecretSource struct {
	// Operator names a secret in the operator's settings. It is empty for a generated value.
	Operator string `json:"operator"`
}

// A Link names the connections from some workloads to one callee, whatever name or address they dial.
type Link struct {
	From List[Workload] `json:"from" order:"any"`
	// To is a Service, a witness, an egress host or a workload, and a port.
	To Address `json:"to"`
}

// An Operation is a piece of business with a clear start and end.
type Operation struct {
	// Setup probes run before each start, to log in or seed data.
	Setup []Probe `json:"setup,omitempty"`
	// Start probes run once, in order, sharing cookies, beside the scenario's later steps.
	Start []Probe `json:"start"`
	// Observe probes run at every observation.
	Observe []Probe `json:"observe,omitempty"`
	// Plain lists the fields whose short tokens may be shown as they are.
	Plain []string `json:"plain,omitempty" order:"any"`
	// Counters lists the fields that only grow and outlive an operation. They count from its start.
	Counters []string `json:"counters,omitempty" order:"any"`
	// Terminal is CEL over the fields. Without it, the operation ends with its start probes.
	Terminal string `json:"terminal,omitempty" format:"cel"`
	// Recovered is CEL that ends the time to recover. By default the workloads are ready, and the operation
	// progresses or succeeds again.
	Recovered string `json:"recovered,omitempty" format:"cel"`
	// Invariants map a name to CEL that must hold at rest, after any fault.
	Invariants map[string]string `json:"invariants,omitempty" format:"cel"`
	// Steady is the healthy end. A scenario's expect overrides single entries.
	Steady map[string]field.Expectation `json:"steady"`
}

// Files holds the two JSON Schemas, under schema, and the templates of the scenarios that a new project
// starts with, under starter.
//
//go:embed schema starter
var Files embed.FS
