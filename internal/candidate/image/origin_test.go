package image

import (
	"maps"
	"testing"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/scenarios"
)

func TestOnlyTheCommitsOwnGoProgramCountsAsBuilt(t *testing.T) {
	const (
		module = "module example.test/app\ngo 1.22\n"
		needs  = module + "require example.test/tool v1.0.0\n"
		main   = "package main\nfunc main() {}\n"
	)
	for name, c := range map[string]struct {
		pkg   string
		files map[string]string
		want  evidence.Origin
	}{
		"its own, by import path": {"example.test/app", nil, evidence.Built},
		"a module beside it": {"example.test/tool", map[string]string{
			"go.mod": needs + "replace example.test/tool => ./tool\n", "tool/go.mod": "module example.test/tool\n", "tool/main.go": main,
		}, evidence.Built},
		"a published module": {"example.test/tool", map[string]string{
			"go.mod": needs, "vendor/modules.txt": "# example.test/tool v1.0.0\n## explicit\nexample.test/tool\n", "vendor/example.test/tool/main.go": main,
		}, evidence.Pulled},
	} {
		files := map[string]string{"go.mod": module, "main.go": main}
		maps.Copy(files, c.files)
		if built, _ := build(t, request(t, scenarios.Image{Go: c.pkg}, files)); built.Evidence().Origin != c.want {
			t.Errorf("%s: want %s, got %q", name, c.want, built.Origin)
		}
	}
}
