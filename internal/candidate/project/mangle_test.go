package project

import (
	"encoding/json"
	"errors"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/candidate/worktree/treetest"
	"github.com/shakedown/shakedown/scenarios"
)

// mangle calls try with each value below the root replaced, in turn, by each of the wrong kinds of thing.
func mangle(value any, try func()) {
	each := func(original any, set func(any)) {
		for _, wrong := range []any{nil, "", -1, []any{nil}, map[string]any{}} {
			set(wrong)
			try()
		}
		set(original)
		mangle(original, try)
	}
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			each(child, func(other any) { value[key] = other })
		}
	case []any:
		for i, child := range value {
			each(child, func(other any) { value[i] = other })
		}
	}
}

// The checks go on after a value that could not be read, so each must cope with its absence.
func TestAnyValueMayBeWrong(t *testing.T) {
	root := treetest.New(t, treetest.Shop(), scenario(`
env: {deploy/worker: {A: b}}
patches: [{target: {kind: Deployment}, patch: "spec: {replicas: 2}"}]
fault: {kind: memory, target: deploy/worker, container: worker, headroom: [1Mi], pod: state, confirm: retries > 0}
steps: [start, {start: order, as: more}, inject, {wait: retries > 1, within: 1s}, {do: {prometheus: {url: "http://api:8080", each: deploy/api}}}]
`))
	treetest.Edit(t, root, slow, "type:", "toxicity: 1, type:")
	load(t, root)
	for _, name := range []string{projectFile, slow, "scenarios/x.yaml", worker, "patches/impatient.yaml"} {
		original := treetest.Read(t, root, name)
		var value any
		if err := yaml.Unmarshal([]byte(original), &value); err != nil {
			t.Fatal(err)
		}
		mangle(value, func() {
			text, _ := json.Marshal(value)
			treetest.Write(t, root, files{name: string(text)})
			_, err := Load(t.Context(), root)
			if _, isBadInput := errors.AsType[scenarios.Problems](err); err != nil && !isBadInput {
				t.Errorf("%s: %v", text, err)
			}
		})
		treetest.Write(t, root, files{name: original})
	}
}
