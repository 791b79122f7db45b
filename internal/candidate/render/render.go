// Package render turns a project's manifests, kustomizations, charts and Compose files into Kubernetes objects. It runs
// none of the project's programs, and reads nothing outside its repository but a chart's dependencies.
package render

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// ErrUnavailable is wrapped by errors that the machine caused, and not the input.
var ErrUnavailable = errors.New("cannot render on this machine")

// Source renders one source. If the error is strictyaml.Problems, the objects that could be read are returned too.
func Source(ctx context.Context, files *worktree.Tree, source scenarios.Source, namespace string) ([]manifest.Object, error) {
	var objects []manifest.Object
	var err error
	switch {
	case source.Helm != nil:
		objects, err = helm(ctx, files, *source.Helm, namespace)
	case source.Kustomize != "":
		objects, err = kustomize(ctx, files, source.Kustomize)
	case source.Compose != nil:
		objects, err = job{Root: files.Root, Source: source}.run(ctx, errors.New("the Compose files take too much time or memory; make them repeat less"))
	default:
		objects, err = manifests(files, source.Manifests)
	}
	if err == nil && len(objects) == 0 {
		err = errors.New("this source holds no objects; check its path, or remove it")
	}
	DropNamespace(objects, namespace)
	return objects, err
}

// DropNamespace clears the namespace of the objects that are in the given one. Any other is left for manifest.Check.
func DropNamespace(objects []manifest.Object, namespace string) {
	for _, o := range objects {
		if o.GetNamespace() == namespace {
			o.SetNamespace("")
		}
	}
}

var shortKinds = map[string]string{
	"cj": "cronjob", "cm": "configmap", "crd": "customresourcedefinition", "deploy": "deployment", "ds": "daemonset",
	"hpa": "horizontalpodautoscaler", "ing": "ingress", "netpol": "networkpolicy", "ns": "namespace",
	"pdb": "poddisruptionbudget", "po": "pod", "pv": "persistentvolume", "pvc": "persistentvolumeclaim",
	"rs": "replicaset", "sa": "serviceaccount", "sc": "storageclass", "sts": "statefulset", "svc": "service",
}

// Find returns the canonical kind/name of an object, given any spelling that kubectl accepts.
func Find(objects []manifest.Object, written string) (string, error) {
	word, name, _ := strings.Cut(written, "/")
	word, _, _ = strings.Cut(strings.ToLower(word), ".")
	var known []string
	for _, o := range objects {
		kind := strings.ToLower(o.GetKind())
		spellings := []string{kind, kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies"}
		if o.GetName() == name && (slices.Contains(spellings, word) || shortKinds[word] == kind) {
			return o.String(), nil
		}
		known = append(known, o.String())
	}
	return "", fmt.Errorf("the manifests have no %s; %s", written, strictyaml.Suggest(written, known))
}

// Copy returns a deep copy of the objects.
func Copy(objects []manifest.Object) []manifest.Object {
	copies := slices.Clone(objects)
	for i := range copies {
		copies[i].Unstructured = copies[i].DeepCopy()
	}
	return copies
}

// recoverMergePanic turns a panic into an error. The merging libraries panic on a null in a list of maps.
func recoverMergePanic(err *error) {
	if recover() != nil {
		*err = errors.New("a list has an empty or malformed item; remove it")
	}
}

// Limits on the work that a small input can cause. They are far above real use.
const (
	// MaxSize bounds a manifest, and all that one chart or kustomization renders.
	MaxSize = 16 << 20
	// timeLimit and memoryLimit are for one child process.
	timeLimit   = time.Minute
	memoryLimit = 1 << 30
	// Below memoryLimit, a child may hold this much, and more for each byte that it has read.
	baseMemory, memoryPerByte = 100 << 20, 100
	// maxCopied bounds the copy operations of one JSON patch, each of which can double its object.
	maxCopied = 256 << 10
	// maxObject is the largest request that Kubernetes takes.
	maxObject = 3 << 20
	// maxReads bounds how often a kustomization uses one file. Overlays that each use the next twice double it at every level.
	maxReads = 500
)

// The child process is dispatched here and not in main, so that it works in every program that loads a project.
func init() {
	// The library keeps this limit in a global, which also reaches the patches that kustomize applies.
	jsonpatch.AccumulatedCopySizeLimit = maxCopied
	if os.Args[0] == childRole {
		if err := childMain(); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

var errCopies = fmt.Errorf("the copy operations of a JSON patch are over the limit of %d KiB; copy less", maxCopied>>10)
