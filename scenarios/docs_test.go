package scenarios

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/internal/model/toxic"
)

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// overlay adds the top-level keys of a whole example that a fragment lacks.
func overlay(whole, fragment string) []byte {
	keep := true
	text := fragment
	for line := range strings.Lines(whole) {
		if key, _, isKey := strings.Cut(line, ":"); isKey && line[0] != ' ' && line[0] != '#' {
			keep = !strings.Contains("\n"+fragment, "\n"+key+":")
		}
		if keep {
			text += line
		}
	}
	return []byte(text)
}

func TestExamplesInTheDocsParse(t *testing.T) {
	blocks := yamlBlock.FindAllStringSubmatch(string(read(t, "../docs/reference/project-file.md"))+string(read(t, "../docs/reference/witnesses.md")), -1)
	var project Project
	for _, block := range slices.Backward(blocks) {
		var err error
		if project, err = ParseProject("project-file.md", overlay(blocks[0][1], block[1])); err != nil {
			t.Errorf("%s\n%v", block[1], err)
		}
	}
	blocks = yamlBlock.FindAllStringSubmatch(string(read(t, "../docs/reference/scenarios.md")), -1)
	if len(blocks) == 0 {
		t.Fatal("docs/reference/scenarios.md has no example")
	}
	for _, block := range blocks {
		if _, err := ParseScenario("scenarios.md", overlay(head, block[1]), project); err != nil {
			t.Errorf("%s\n%v", block[1], err)
		}
	}
}

func TestTheDocsNameEveryKey(t *testing.T) {
	var docs string
	for _, page := range []string{"project-file", "witnesses", "scenarios"} {
		docs += string(read(t, "../docs/reference/"+page+".md"))
	}
	words := slices.Concat(names(faultKinds), names(toxic.Attributes))
	var collect func(reflect.Type)
	collect = func(of reflect.Type) {
		switch of.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			collect(of.Elem())
		case reflect.Struct:
			for _, key := range strictyaml.KeysOf(of) {
				words = append(words, key.Name)
				collect(key.Type)
			}
		}
	}
	collect(reflect.TypeFor[Project]())
	collect(reflect.TypeFor[Scenario]())
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words))) {
		if !regexp.MustCompile("[`{ ]" + word + "[`:]").MatchString(docs) {
			t.Errorf("none of project-file.md, witnesses.md and scenarios.md in docs/reference mentions `%s`", word)
		}
	}
}
