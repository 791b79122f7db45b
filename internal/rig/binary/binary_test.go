package binary

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestTheRigIsStaticAndLight(t *testing.T) {
	program, err := Binary(t.Context(), Helper, runtime.GOARCH)
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil || file.Type != elf.ET_EXEC || file.Section(".interp") != nil {
		t.Fatalf("want a static Linux program at a fixed address: %v", err)
	}
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil {
		t.Fatal(err)
	}
	for _, dependency := range info.Deps {
		if path := dependency.Path; strings.Contains(path, "k8s.io") || strings.Contains(path, "cel-go") || strings.Contains(path, "temporal") {
			t.Errorf("the rig links %s", path)
		}
	}
	if _, err := Binary(t.Context(), Helper, "../mips"); err == nil {
		t.Error("there was a rig for an unknown architecture")
	}
}

// A package that is missing from inputs could change, and leave a stale rig in the cache.
func TestInputsCoverTheRigsPackages(t *testing.T) {
	dir, err := source(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	packages, err := output(exec.CommandContext(t.Context(), "go", "list", "-deps", "./cmd/"+string(Helper), "./cmd/"+string(Server)), dir)
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(string(packages)) {
		path, ours := strings.CutPrefix(name, module+"/")
		if ours && !slices.ContainsFunc(inputs, func(input string) bool { return strings.HasPrefix(path+"/", input+"/") }) {
			t.Errorf("%s is not among the inputs", path)
		}
	}
}
