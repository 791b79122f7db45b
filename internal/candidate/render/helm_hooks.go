package render

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/internal/model/manifest"
)

// orderHooks orders install hooks before and after the other objects, and drops hooks that an install does not run.
func orderHooks(objects []manifest.Object) []manifest.Object {
	var before, plain, after []manifest.Object
	for _, o := range objects {
		hooks, isHook := o.GetAnnotations()["helm.sh/hook"]
		o.Awaited = isHook && (o.GetKind() == "Job" || o.GetKind() == "Pod")
		switch events := strings.Split(strings.ToLower(strings.ReplaceAll(hooks, " ", "")), ","); {
		case !isHook:
			plain = append(plain, o)
		case slices.Contains(events, "pre-install"):
			before = append(before, o)
		case slices.Contains(events, "post-install"):
			after = append(after, o)
		}
	}
	numberWaves(before, -len(before))
	numberWaves(after, 1)
	return settleTwins(slices.Concat(before, plain, after))
}

// settleTwins handles an object that comes both as a hook and as an ordinary one, so that a hook's Job may use it.
func settleTwins(objects []manifest.Object) (settled []manifest.Object) {
	content := func(o manifest.Object) map[string]any {
		content := maps.Clone(o.Object)
		delete(content, "metadata")
		return content
	}
	for _, o := range objects {
		twin := slices.IndexFunc(settled, func(earlier manifest.Object) bool {
			return earlier.String() == o.String() && earlier.Wave < o.Wave && !o.MakesPods()
		})
		if o.Replaces = twin >= 0; !o.Replaces || !reflect.DeepEqual(content(settled[twin]), content(o)) {
			settled = append(settled, o)
		}
	}
	return settled
}

// numberWaves starts a new wave after each Job or Pod, since those are the only hooks that Helm waits for.
func numberWaves(hooks []manifest.Object, wave int) {
	rank := func(o manifest.Object) (weight, runs int) {
		weight, _ = strconv.Atoi(o.GetAnnotations()["helm.sh/hook-weight"]) // helm takes anything else for 0 too
		if o.Awaited {
			runs = 1
		}
		return weight, runs
	}
	slices.SortStableFunc(hooks, func(a, b manifest.Object) int {
		weightA, runsA := rank(a)
		weightB, runsB := rank(b)
		return cmp.Or(cmp.Compare(weightA, weightB), cmp.Compare(runsA, runsB), cmp.Compare(a.GetName(), b.GetName()))
	})
	for i := range hooks {
		hooks[i].Wave = wave
		if hooks[i].Awaited {
			wave++
		}
	}
}
