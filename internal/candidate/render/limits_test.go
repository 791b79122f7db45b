package render

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/scenarios"
)

// numbered repeats a format, whose arguments are a number from 1 and the one before it.
func numbered(times int, format string) (text string) {
	for i := 1; i <= times; i++ {
		text += fmt.Sprintf(format, i, i-1)
	}
	return text
}

const plainObject = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {k: some-text}\n"

var (
	aliasBomb = "l0: &l0 [x,x,x,x,x,x,x,x,x]\n" + numbered(12, "l%d: &l%[1]d ["+strings.Repeat("*l%[2]d,", 9)+"]\n")
	copyBomb  = numbered(30, "- {op: copy, from: /data, path: /data/k%d.%d}\n")
)

func TestAliasesThatWouldTakeGigabytesAreRefused(t *testing.T) {
	for name, bomb := range map[string]string{
		"lists":          plainObject + aliasBomb,
		"merges":         plainObject + "l0: &l0 {a: b}\n" + numbered(40, "l%d: &l%[1]d {<<: [*l%[2]d, *l%[2]d]}\n"),
		"a long string":  plainObject + "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 900) + "]",
		"a loop":         plainObject + "a: &a [*a]",
		"after an error": "a: [\n---\n" + plainObject + aliasBomb,
		"many documents": strings.Repeat("---\n"+plainObject+strings.Join(strings.SplitAfter(aliasBomb, "\n")[:4], ""), 100),
	} {
		t.Run(name, func(t *testing.T) {
			set := files{"k/a.yaml": bomb, "k/kustomization.yaml": "resources: [a.yaml]"}
			for _, source := range []scenarios.Source{{Manifests: "k/a.yaml"}, {Kustomize: "k"}} {
				_, err := renderFrom(t, source, set)
				wantError(t, err, "aliases repeat too much")
			}
			_, err := Patch(nil, scenarios.Patch{Patch: bomb})
			wantError(t, err, "aliases repeat too much")
		})
	}
}

func TestOrdinaryAliasesAreExpanded(t *testing.T) {
	text := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: &l {glob: '* & *'}}\ndata: *l\n"
	objects, err := renderFrom(t, scenarios.Source{Kustomize: "k"}, files{"k/a.yaml": text, "k/kustomization.yaml": "resources: [a.yaml]"})
	if err != nil || fmt.Sprint(objects[0].Object["data"]) != "map[glob:* & *]" {
		t.Errorf("got %v and %v", objects, err)
	}
}

func TestKustomizationsThatGrowWithoutEndAreRefused(t *testing.T) {
	set := files{"k/a.yaml": plainObject, "k/bomb.yaml": plainObject + aliasBomb, "l0/kustomization.yaml": "namePrefix: a"}
	for i := 1; i <= 30; i++ {
		for _, side := range []string{"a", "b"} {
			set[fmt.Sprintf("l%d/%s/kustomization.yaml", i, side)] = fmt.Sprintf("resources: [../../l%d]", i-1)
		}
		set[fmt.Sprintf("l%d/kustomization.yaml", i)] = "resources: [a, b]"
	}
	const doubling = "- {source: {kind: ConfigMap, fieldPath: data.k}, targets: [{select: {kind: ConfigMap}, fieldPaths: [data.k], options: {delimiter: ' ', index: -1}}]}\n"
	for _, c := range []struct{ text, want string }{
		{"patches: [{path: bomb.yaml}]", "k/bomb.yaml:10: aliases repeat too much"},
		{"transformers: [bomb.yaml]", "aliases repeat too much"},
		{"patches:\n- patch: " + strconv.Quote(plainObject+aliasBomb), "k/kustomization.yaml:3: aliases repeat too much"},
		{"patches: [{target: {kind: ConfigMap}, patch: " + strconv.Quote(copyBomb) + "}]", "copy less"},
		{"bases: [../l30]", "more than 500 times"},
		{"replacements:\n" + strings.Repeat(doubling, 40), "too much memory for its size"},
	} {
		set["k/kustomization.yaml"] = "resources: [a.yaml]\n" + c.text
		_, err := renderFrom(t, scenarios.Source{Kustomize: "k"}, set)
		wantError(t, err, c.want)
	}
}

func TestPatchesCannotDoubleAnObjectAgainAndAgain(t *testing.T) {
	objects, _ := Parse("a.yaml", []byte(plainObject+"spec: {k: "+strings.Repeat("x", 250_000)+"}"))
	for text, want := range map[string]string{
		copyBomb: "copy less",
		strings.ReplaceAll(copyBomb, "- {", "---\n- {"):                 "copy less",
		numbered(30, "---\n- {op: copy, from: /spec, path: /k%d.%d}\n"): "grows past the 3 MiB",
	} {
		_, err := Patch(objects, scenarios.Patch{Patch: text, Target: &scenarios.PatchTarget{Kind: "ConfigMap"}})
		wantError(t, err, want)
	}
}
