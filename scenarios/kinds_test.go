package scenarios

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

func TestEveryKindOfFaultHasACompleteRow(t *testing.T) {
	var keys []string
	for _, key := range strictyaml.KeysOf(reflect.TypeFor[Fault]()) {
		keys = append(keys, key.Name)
	}
	used := []string{"kind", "confirm", "within", "for", "gate"}
	targetKey := map[FaultScope][]string{
		OnContainer: {"target"}, OnPod: {"target"}, OnWorkload: {"target"}, OnLink: {"link"}, OnCalls: {"witness", "target"}, OnNamespace: {"inject"},
	}
	for _, kind := range FaultKinds() {
		row := kind.Traits()
		own := slices.Concat(row.Required, row.Optional)
		used = append(used, own...)
		naming := row.Required
		if slices.Contains(own, "link") { // its check requires a link's name, its two ends or a witness
			naming = own
		}
		for problem, found := range map[string]bool{
			"it needs a Scope, and must require the key that names its target": !slices.ContainsFunc(targetKey[row.Scope], func(key string) bool { return slices.Contains(naming, key) }),
			"it needs a Remedy, as a whole sentence":                           !strings.HasSuffix(row.Remedy, "."),
			"it takes the key pod exactly if it has a victim":                  slices.Contains(own, "pod") != kind.HasVictim(),
			"it takes the key container exactly if it acts on one":             slices.Contains(own, "container") != (row.Scope == OnContainer),
			"it takes the key loses_data exactly if it wipes emptyDirs":        slices.Contains(own, "loses_data") != row.WipesEmptyDirs,
			"only a fault on a container can need a memory limit":              row.NeedsMemoryLimit && row.Scope != OnContainer,
			"one of its keys is not a field of Fault":                          slices.ContainsFunc(own, func(key string) bool { return !slices.Contains(keys, key) }),
		} {
			if found {
				t.Errorf("the row of %s in fault_kinds.go: %s", kind, problem)
			}
		}
	}
	for _, key := range keys {
		if !slices.Contains(used, key) {
			t.Errorf("no row in fault_kinds.go takes the key %s", key)
		}
	}
}

func TestEveryKindOfProbeHasACompleteRow(t *testing.T) {
	comments := readComments(t)
	for _, key := range strictyaml.KeysOf(reflect.TypeFor[Probe]()) {
		if slices.Contains([]string{"ok", "timeout", "fields", "save", "repeat"}, key.Name) {
			continue
		}
		t.Run(key.Name, func(t *testing.T) {
			if key.Required || key.Type.Kind() != reflect.Pointer || !key.Type.Implements(reflect.TypeFor[ProbeKind]()) {
				t.Fatal("a row of Probe is an omitempty pointer to a type with the four methods of ProbeKind")
			}
			if comments[key.Type.Elem().Name()] == "" {
				t.Error("its type needs a comment, which becomes its description in the schema")
			}
			kind := reflect.New(key.Type.Elem()).Interface().(ProbeKind)
			answer := kind.answer()
			if answer.name == "" || len(answer.offers) == 0 {
				t.Error("its answer needs a name, and the variables that it offers")
			}
			if answer.success != "" {
				e, err := expr.CompileCondition(answer.success)
				if err != nil || slices.ContainsFunc(e.Reads(), func(read string) bool { return !slices.Contains(answer.offers, strings.Split(read, ".")[0]) }) {
					t.Errorf("its success must be a condition over what it offers (%v)", err)
				}
			}
			if kind.Reach() == (ProbeReach{}) {
				t.Error("its Reach is empty, so nothing would be checked against the manifests; give at least a ServiceKey, a Container or OverHTTP")
			}
		})
	}
}
