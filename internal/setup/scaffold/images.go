package scaffold

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/candidate/compose"
	"github.com/shakedown/shakedown/internal/model/dockerfile"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// An image is built by Recipe, as the project file writes it. One with none is pulled.
type image struct {
	Name, Recipe string
	// Note is for the person who reads the project file.
	Note string
}

// pair finds the build of each image. A wrong guess would replace a dependency with the application, so names must agree.
func (r *repository) pair(objects manifest.Objects, builds []build) (images []image) {
	var repositories []string
	for _, reference := range objects.Images() {
		if repository, err := manifest.Repository(reference); err == nil && !slices.Contains(repositories, repository) {
			repositories = append(repositories, repository)
		}
	}
	isComposed := slices.ContainsFunc(objects, func(o manifest.Object) bool { return compose.IsFile(o.File) })
	for _, repository := range repositories {
		found, matched := composedBuild(objects, repository)
		if !isComposed {
			found, matched = r.match(repository, repositories, builds)
		}
		i := image{Name: manifest.ShortName(repository)}
		if found.tool != "" {
			i.Note = "this is yours, and " + found.tool + " builds it; give it a command"
		} else if matched {
			i.Recipe = describeRecipe(found.recipe)
		}
		images = append(images, i)
	}
	if !isComposed {
		r.pairTheOnlyOne(images, builds)
	}
	return images
}

func composedBuild(objects manifest.Objects, repository string) (build, bool) {
	for _, o := range objects {
		if o.Recipe != nil {
			if used, _ := manifest.Repository(manifest.Objects{o}.Images()[0]); used == repository {
				return build{recipe: *o.Recipe}, true
			}
		}
	}
	return build{}, false
}

func letters(name string) string { return notLabel.ReplaceAllString(strings.ToLower(name), "") }

// prefixOf returns what comes before a build's name in that of an image, as acme- does in acme-web.
func prefixOf(repository string, b build) (string, bool) {
	prefix, ends := strings.CutSuffix(notLabel.ReplaceAllString(path.Base(repository), "-"), "-"+label(b.name, ""))
	return prefix, ends
}

func (r *repository) match(repository string, all []string, builds []build) (build, bool) {
	short := path.Base(repository)
	// A Dockerfile that starts from the image only adds to it.
	builds = slices.DeleteFunc(slices.Clone(builds), func(b build) bool {
		return b.recipe.Dockerfile != "" && slices.ContainsFunc(dockerfile.Parse(r.text(b.recipe.Dockerfile)).Bases(), func(base string) bool {
			from, _ := manifest.Repository(base)
			return from == repository
		}) || b.image != repository && thirdParty.MatchString(repository)
	})
	// A prefix is the project's own if its name says so, or if it comes before the names of several builds.
	isOurs := func(prefix string) bool {
		return strings.Contains(letters(r.name), letters(prefix)) || 1 < len(slices.DeleteFunc(slices.Clone(all), func(other string) bool {
			return !slices.ContainsFunc(builds, func(b build) bool { p, ends := prefixOf(other, b); return ends && p == prefix })
		}))
	}
	for _, fits := range []func(build) bool{
		func(b build) bool { return b.image == repository },
		func(b build) bool {
			return b.recipe.Go == "" && (path.Base(b.image) == short || letters(b.name) == letters(short))
		},
		func(b build) bool {
			prefix, ends := prefixOf(repository, b)
			return b.recipe.Go == "" && ends && isOurs(prefix)
		},
		func(b build) bool {
			prefix, ends := prefixOf(repository, b)
			// A Dockerfile at the root knows how the program must lie in its image.
			return (letters(b.name) == letters(short) || ends && isOurs(prefix)) && (!r.has("Dockerfile") || len(r.goPrograms()) > 1 && len(all) > 1)
		},
	} {
		if i := slices.IndexFunc(builds, fits); i >= 0 {
			return builds[i], true
		}
	}
	return build{}, false
}

// thirdParty matches the images that applications commonly run beside their own.
var thirdParty = regexp.MustCompile(`^docker\.io/(bitnami|bitnamilegacy|prom|grafana|otel|jaegertracing|envoyproxy|confluentinc|temporalio|minio|curlimages)/|` +
	`^docker\.io/library/(alpine|busybox|debian|ubuntu|postgres|mysql|mariadb|mongo|redis|memcached|rabbitmq|nats|nginx|httpd|haproxy|traefik|caddy|elasticsearch|cassandra|zookeeper)$|` +
	`^(registry\.k8s\.io|docker\.elastic\.co)/`)

// pairTheOnlyOne gives the Dockerfile at the root to the only image that can be the application's.
func (r *repository) pairTheOnlyOne(images []image, builds []build) {
	only := -1
	for i, candidate := range images {
		if repository, _ := manifest.Repository(candidate.Name); thirdParty.MatchString(repository) {
			continue
		} else if only >= 0 || candidate.Recipe+candidate.Note != "" {
			return
		}
		only = i
	}
	if root := slices.IndexFunc(builds, func(b build) bool { return b.recipe.Dockerfile == "Dockerfile" }); only >= 0 && root >= 0 {
		images[only].Recipe, images[only].Note = describeRecipe(builds[root].recipe), "check this, since only their number pairs them"
	}
}

func describeRecipe(recipe scenarios.Image) string {
	if recipe.Go != "" {
		return fmt.Sprintf("{go: %s}", quote(recipe.Go))
	}
	parts := []string{"dockerfile: " + quote(recipe.Dockerfile)}
	if recipe.Context != "." {
		parts = append(parts, "context: "+quote(recipe.Context))
	}
	if recipe.Target != "" {
		parts = append(parts, "target: "+quote(recipe.Target))
	}
	var args []string
	for _, name := range slices.Sorted(maps.Keys(recipe.Args)) {
		args = append(args, quote(name)+": "+quote(recipe.Args[name]))
	}
	if len(args) > 0 {
		parts = append(parts, "args: {"+strings.Join(args, ", ")+"}")
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
