package scaffold

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/render"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// A manifestFile is a file of plain manifests.
type manifestFile struct {
	name    string
	objects manifest.Objects
}

func (r *repository) manifestFiles() (files []manifestFile) {
	for _, name := range r.names {
		if slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) && bytes.Contains(r.text(name), []byte("apiVersion")) {
			if objects, problems := render.Parse(name, r.text(name)); problems == nil && len(objects) > 0 && !isOfTools(objects[0]) {
				files = append(files, manifestFile{name, objects})
			}
		}
	}
	return files
}

func isOfTools(o manifest.Object) bool {
	return strings.HasPrefix(o.GetAPIVersion(), "skaffold/") || strings.HasSuffix(o.GroupVersionKind().Group, "kustomize.config.k8s.io")
}

// plainWays groups the manifests that lie outside the claimed directories.
func (r *repository) plainWays(claimed []string) []way {
	return r.waysBelow(".", slices.DeleteFunc(r.manifestFiles(), func(f manifestFile) bool {
		return slices.ContainsFunc(claimed, func(dir string) bool { return isBelow(f.name, dir) })
	}))
}

// waysBelow takes a directory whole, unless two of its files define one object. They are then alternatives.
func (r *repository) waysBelow(dir string, files []manifestFile) (ways []way) {
	var own []manifestFile
	below := map[string][]manifestFile{}
	for _, f := range files {
		if next, _, deeper := strings.Cut(strings.TrimPrefix(f.name, dir+"/"), "/"); deeper {
			below[path.Join(dir, next)] = append(below[path.Join(dir, next)], f)
		} else {
			own = append(own, f)
		}
	}
	hasSideline := slices.ContainsFunc(slices.Collect(maps.Keys(below)), func(name string) bool { return sideline.MatchString(path.Base(name)) })
	if dir != "." && !hasSideline && !overlap(files) {
		return []way{r.wayOf(files)}
	}
	for _, name := range slices.Sorted(maps.Keys(below)) {
		ways = append(ways, r.waysBelow(name, below[name])...)
	}
	// What conflicts with no other file belongs to each of the alternatives.
	shared := slices.DeleteFunc(slices.Clone(own), func(f manifestFile) bool {
		return slices.ContainsFunc(own, func(other manifestFile) bool { return other.name != f.name && overlap([]manifestFile{f, other}) })
	})
	for _, f := range own {
		if !slices.ContainsFunc(shared, func(s manifestFile) bool { return s.name == f.name }) {
			ways = append(ways, r.wayOf(append([]manifestFile{f}, shared...)))
		}
	}
	if len(own) > 0 && len(shared) == len(own) {
		ways = append(ways, r.wayOf(own))
	}
	return ways
}

func overlap(files []manifestFile) bool {
	seen := map[string]string{}
	for _, f := range files {
		for _, o := range f.objects {
			name := o.GetNamespace() + "/" + o.String()
			if o.MakesPods() { // all namespaces become one
				name = o.String()
			}
			if other, twice := seen[name]; twice && other != f.name && o.Resource().Resource != "" {
				return true
			}
			seen[name] = f.name
		}
	}
	return false
}

// wayOf names the files' directory, or each of them where other documents lie among them.
func (r *repository) wayOf(files []manifestFile) (w way) {
	dir := path.Dir(files[0].name)
	for slices.ContainsFunc(files, func(f manifestFile) bool { return !isBelow(f.name, dir) }) {
		dir = path.Dir(dir)
	}
	if all, _ := r.Documents(dir); dir != "." && len(all) == len(files) {
		return way{{Manifests: dir}}
	}
	for _, f := range files {
		w = append(w, scenarios.Source{Manifests: f.name})
	}
	return w
}
