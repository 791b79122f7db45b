package compose

import (
	"cmp"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// builderOf returns the service that builds another's image, which may be that very one. Its Build is nil if none does.
func (t *translation) builderOf(user types.ServiceConfig) types.ServiceConfig {
	for _, name := range t.ServiceNames() {
		if other := t.Services[name]; user.Build == nil && other.Build != nil && strings.TrimSuffix(other.Image, ":latest") == strings.TrimSuffix(user.Image, ":latest") {
			return other
		}
	}
	return user
}

// imageOf names a service's image. A project builds one for each repository, whatever the tag, so a build whose
// repository also means something else gets one of its own.
func (t *translation) imageOf(user types.ServiceConfig) string {
	written := func(s types.ServiceConfig) string { return cmp.Or(s.Image, objectName(s.Name)) }
	builder := t.builderOf(user)
	ours, _ := manifest.Repository(written(builder))
	for _, other := range t.Services {
		if theirs, _ := manifest.Repository(written(other)); builder.Build != nil && theirs == ours && !reflect.DeepEqual(t.builderOf(other).Build, builder.Build) {
			return objectName(t.Name, builder.Name)
		}
	}
	return written(builder)
}

// build names the service's image, and says how it is made.
func (s *service) build() {
	s.main.Image = s.in.imageOf(s.ServiceConfig)
	b := s.Build
	if b == nil {
		return
	}
	for key, given := range map[string]bool{
		"context": !filepath.IsAbs(b.Context), "dockerfile_inline": b.DockerfileInline != "",
		"additional_contexts": len(b.AdditionalContexts) > 0, "secrets": len(b.Secrets) > 0, "ssh": len(b.SSH) > 0,
	} {
		if given {
			s.refuse("build."+key, "a build gets only a Dockerfile and a directory of the commit; remove it in a further Compose file")
		}
	}
	slices.SortFunc(s.traits.Flaws, func(a, b manifest.Flaw) int { return cmp.Compare(a.Field, b.Field) })
	context := s.in.files.Name(b.Context)
	s.traits.Recipe = &scenarios.Image{Context: context, Dockerfile: path.Join(context, b.Dockerfile), Target: b.Target}
	if args := b.Args.ToMapping(); len(args) > 0 {
		s.traits.Recipe.Args = args
	}
}
