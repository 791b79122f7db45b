package scaffold

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/model/dockerfile"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// A build is a way to make an image that the repository shows.
type build struct {
	// image is the repository that Compose or Skaffold gives it, and name what its service, folder or stage is called.
	image, name string
	recipe      scenarios.Image
	// tool is set in place of the recipe where only a command could build it.
	tool string
}

// builds lists what the repository declares before what its folders suggest.
func (r *repository) builds(deployments []deployment) (all []build) {
	for _, config := range r.skaffoldConfigs() {
		all = append(all, config.builds()...)
	}
	composed := slices.Clone(deployments)
	rank(composed, nil)
	for _, d := range composed {
		for _, o := range d.objects {
			if o.Recipe != nil {
				template, _ := o.Template() // a translated service has one, with one container
				b := build{name: o.GetName(), recipe: *o.Recipe}
				if b.image, _ = manifest.Repository(template.Spec.Containers[0].Image); workbench.MatchString(b.recipe.Target) {
					b.recipe.Target = ""
				}
				all = append(all, b)
			}
		}
	}
	return slices.Concat(all, r.dockerfiles(), r.goPrograms())
}

var dockerfileName = regexp.MustCompile(`^(?:(.+)\.)?(?:[Dd]ockerfile|Containerfile)(?:[._-](.+))?$`)

func (r *repository) dockerfiles() (all []build) {
	for _, file := range r.names {
		parts := dockerfileName.FindStringSubmatch(path.Base(file))
		if parts == nil || strings.HasSuffix(file, "ignore") {
			continue
		}
		dir, stages := path.Dir(file), dockerfile.Parse(r.text(file))
		recipe := scenarios.Image{Dockerfile: file, Context: r.contextOf(dir, stages)}
		for slices.Contains([]string{"src", "docker", "build"}, path.Base(dir)) {
			dir = path.Dir(dir)
		}
		if dir == "." {
			dir = r.name
		}
		all = append(all, build{name: cmp.Or(parts[1], parts[2], path.Base(dir)), recipe: recipe})
		for i, stage := range stages {
			isUsed := slices.ContainsFunc(stages[i+1:], func(later dockerfile.Stage) bool { return strings.EqualFold(later.Base, stage.Name) })
			if recipe.Target = stage.Name; stage.Name != "" && !isUsed && !bytes.Contains(bytes.ToLower(r.text(file)), []byte("--from="+stage.Name)) {
				all = append(all, build{name: stage.Name, recipe: recipe})
			}
		}
	}
	return all
}

// contextOf returns the nearest directory from a Dockerfile's own upwards that has what it copies.
func (r *repository) contextOf(own string, stages dockerfile.File) string {
	best, most := own, 0
	for dir := own; ; dir = path.Dir(dir) {
		found := 0
		for _, stage := range stages {
			for _, source := range stage.Copies {
				if matches, _ := r.Glob(path.Join(dir, source)); len(matches) > 0 {
					found++
				}
			}
		}
		if found > most {
			best, most = dir, found
		}
		if dir == "." {
			return best
		}
	}
}

func (r *repository) goPrograms() (all []build) {
	for _, file := range r.names {
		if dir := path.Dir(file); file == "main.go" && r.has("go.mod") {
			all = append(all, build{name: r.name, recipe: scenarios.Image{Go: "."}})
		} else if path.Base(file) == "main.go" && (r.has("go.mod") || r.has(path.Join(dir, "go.mod"))) {
			all = append(all, build{name: path.Base(dir), recipe: scenarios.Image{Go: "./" + dir}})
		}
	}
	return all
}

// A skaffoldConfig is one document of a skaffold.yaml, whose paths are relative to dir.
type skaffoldConfig struct {
	dir   string
	Build struct {
		Artifacts []struct {
			Image, Context string
			Docker         *struct {
				Dockerfile, Target string
				BuildArgs          map[string]string
			}
			Ko                             *struct{ Main string }
			Jib, Buildpacks, Bazel, Custom *struct{}
		}
	}
	Manifests struct {
		RawYaml   []string
		Kustomize struct{ Paths []string }
		Helm      struct{ Releases []struct{ ChartPath string } }
	}
}

var documentStart = regexp.MustCompile(`(?m)^---`)

func (r *repository) skaffoldConfigs() (all []skaffoldConfig) {
	for _, name := range r.names {
		if base := path.Base(name); base != "skaffold.yaml" && base != "skaffold.yml" {
			continue
		}
		for _, text := range documentStart.Split(string(r.text(name)), -1) {
			if config := (skaffoldConfig{dir: path.Dir(name)}); yaml.Unmarshal([]byte(text), &config) == nil {
				all = append(all, config)
			}
		}
	}
	return all
}

func (c skaffoldConfig) builds() (all []build) {
	for _, a := range c.Build.Artifacts {
		b, context := build{name: path.Base(a.Image)}, path.Join(c.dir, a.Context)
		b.image, _ = manifest.Repository(a.Image)
		switch {
		case a.Jib != nil:
			b.tool = "Jib"
		case cmp.Or(a.Buildpacks, a.Bazel, a.Custom) != nil:
			b.tool = "Skaffold"
		case a.Ko != nil:
			b.recipe.Go = strings.TrimSuffix("./"+path.Join(context, a.Ko.Main), "/.")
		case a.Docker != nil:
			// A template is filled from Skaffold's own environment.
			maps.DeleteFunc(a.Docker.BuildArgs, func(_, value string) bool { return value == "" || strings.Contains(value, "{{") })
			b.recipe = scenarios.Image{Dockerfile: path.Join(context, cmp.Or(a.Docker.Dockerfile, "Dockerfile")), Context: context, Target: a.Docker.Target, Args: a.Docker.BuildArgs}
		default:
			b.recipe = scenarios.Image{Dockerfile: path.Join(context, "Dockerfile"), Context: context}
		}
		all = append(all, b)
	}
	return all
}

// skaffoldedPlaces lists what the skaffold.yaml at the root deploys.
func (r *repository) skaffoldedPlaces() (places []string) {
	for _, c := range r.skaffoldConfigs() {
		if c.dir != "." {
			continue
		}
		places = append(places, c.Manifests.Kustomize.Paths...)
		for _, pattern := range c.Manifests.RawYaml {
			places = append(places, pattern, path.Dir(pattern))
		}
		for _, release := range c.Manifests.Helm.Releases {
			places = append(places, release.ChartPath)
		}
	}
	for i := range places {
		places[i] = path.Clean(places[i])
	}
	return places
}
