package scenarios

import (
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	gotoken "go/token"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/internal/model/toxic"
)

var update = flag.Bool("update", false, "write the JSON Schemas again")

type schema = jsonschema.Schema

// A generator makes a schema from the types, their tags and their comments.
type generator struct {
	comments map[string]string
	defs     map[string]*schema
}

func readComments(t *testing.T) map[string]string {
	t.Helper()
	comments := map[string]string{}
	oneLine := func(group *ast.CommentGroup) string { return strings.Join(strings.Fields(group.Text()), " ") }
	sources, _ := filepath.Glob("*.go")
	for _, name := range sources {
		file, err := parser.ParseFile(gotoken.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		var owner string
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.GenDecl:
				if spec, isType := n.Specs[0].(*ast.TypeSpec); isType {
					owner = spec.Name.Name
					comments[owner] = oneLine(n.Doc)
				}
			case *ast.Field:
				for _, key := range n.Names {
					comments[owner+"."+key.Name] = oneLine(n.Doc)
				}
			}
			return true
		})
	}
	return comments
}

func words(list ...string) *schema {
	s := &schema{}
	for _, word := range list {
		s.Enum = append(s.Enum, word)
	}
	return s
}

func either(forms ...*schema) *schema { return &schema{AnyOf: forms} }

func (g generator) of(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[Duration]():
		return &schema{Types: []string{"string", "integer"}, Pattern: `^(0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+)$`, Minimum: new(0.0), Maximum: new(0.0)}
	case reflect.TypeFor[Bytes]():
		return &schema{Types: []string{"string", "integer"}, Pattern: bytesForm.String(), Minimum: new(0.0)}
	case reflect.TypeFor[Millicores]():
		return &schema{Types: []string{"string", "number"}, Pattern: `^[0-9.]+m?$`}
	case reflect.TypeFor[Workload]():
		return &schema{Type: "string", Pattern: `^[A-Za-z.]+/[a-z0-9.-]+$`}
	case reflect.TypeFor[Address]():
		return &schema{Type: "string", Pattern: `^.+:[0-9]+$`}
	case reflect.TypeFor[FaultKind]():
		return words(names(faultKinds)...)
	case reflect.TypeFor[field.Value]():
		return &schema{}
	case reflect.TypeFor[field.Expectation]():
		return either(&schema{Not: &schema{Type: "object"}}, g.object(t))
	case reflect.TypeFor[SecretSource]():
		return either(words(generate), g.object(t))
	case reflect.TypeFor[Compose]():
		return either(g.of(reflect.TypeFor[List[string]]()), g.object(t))
	case reflect.TypeFor[Step]():
		return either(words(stepWords...), g.object(t))
	}
	switch t.Kind() {
	case reflect.Pointer:
		return g.of(t.Elem())
	case reflect.Struct:
		return g.object(t)
	case reflect.Map:
		return &schema{Types: []string{"object", "null"}, AdditionalProperties: g.element(t.Elem())}
	case reflect.Slice:
		list := &schema{Types: []string{"array", "null"}, Items: g.element(t.Elem())}
		if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
			return either(list, g.element(t.Elem()))
		}
		return list
	}
	return &schema{Type: map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer", reflect.Float64: "number",
	}[t.Kind()]}
}

// element allows `PORT: 80` and `[sleep, 1]`, which the parser takes as text.
func (g generator) element(t reflect.Type) *schema {
	if t.Kind() == reflect.String {
		return &schema{Types: []string{"string", "number", "boolean"}}
	}
	return g.of(t)
}

func (g generator) object(t reflect.Type) *schema {
	s := &schema{Type: "object", Description: g.comments[t.Name()], Properties: map[string]*schema{}, AdditionalProperties: &schema{Not: &schema{}}}
	g.defs[t.Name()] = s
	for _, key := range strictyaml.KeysOf(t) {
		property := g.of(key.Type)
		switch t.Name() + "." + key.Name {
		case "Expectation.min", "Expectation.max":
			property.Type = "number"
		case "Toxic.type":
			property = words(names(toxic.Attributes)...)
		case "Toxic.stream":
			property = words(toxic.Streams...)
		case "Project.version", "Scenario.version":
			property.Minimum, property.Maximum = new(1.0), new(float64(Version))
		case "Project.name", "Scenario.name":
			property.Pattern = label.String()
		}
		owner := t
		if len(key.Index) > 1 {
			owner = t.Field(key.Index[0]).Type
		}
		property.Description = g.comments[owner.Name()+"."+key.StructField.Name]
		if usual, has := key.Tag.Lookup("default"); has {
			property.Default, _ = yaml.YAMLToJSON([]byte(usual))
		}
		if key.Required {
			s.Required = append(s.Required, key.Name)
		}
		s.Properties[key.Name] = property
	}
	return &schema{Ref: "#/$defs/" + t.Name()}
}

func TestSchemasFollowTheTypes(t *testing.T) {
	for name, root := range map[string]reflect.Type{"project": reflect.TypeFor[Project](), "scenario": reflect.TypeFor[Scenario]()} {
		g := generator{readComments(t), map[string]*schema{}}
		g.object(root)
		s := g.defs[root.Name()]
		delete(g.defs, root.Name())
		s.Schema, s.Title, s.Defs = "https://json-schema.org/draft/2020-12/schema", "Shakedown "+name, g.defs
		s.PatternProperties = map[string]*schema{`^(x-|\$schema$)`: {}}
		want, err := json.MarshalIndent(s, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		file := "schema/" + name + ".json"
		if want = append(want, '\n'); *update {
			if err := os.WriteFile(file, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(string(read(t, file)), string(want)); diff != "" {
			t.Errorf("%s has drifted from the types; run `go test ./scenarios -run SchemasFollow -update`\n%s", file, diff)
		}
	}
}

func read(t testing.TB, file string) []byte {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func conforms(t *testing.T, format string, text []byte) error {
	t.Helper()
	var s schema
	var value any
	if err := json.Unmarshal(read(t, "schema/"+format+".json"), &s); err != nil {
		t.Fatal(err)
	}
	resolved, err := s.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	if err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal(text, &value); err != nil {
		t.Fatal(err)
	}
	return resolved.Validate(value)
}

func TestSchemasAgreeWithTheParser(t *testing.T) {
	for format, pattern := range map[string]string{"project": "../examples/*/shakedown.yaml", "scenario": "../examples/*/scenarios/*.yaml"} {
		files, _ := filepath.Glob(pattern)
		if len(files) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, file := range append(files, "testdata/"+format+".yaml") {
			if err := conforms(t, format, read(t, file)); err != nil {
				t.Errorf("%s: %v", file, err)
			}
		}
	}
	for old, wrong := range map[string]string{"hypothesis:": "hypothesys:", "within: 20s": "within: 20", "kind: network": "kind: net", "- inject": "- injec"} {
		if conforms(t, "scenario", edited(t, read(t, "testdata/scenario.yaml"), old, wrong)) == nil {
			t.Errorf("the schema accepts %q", wrong)
		}
	}
}
