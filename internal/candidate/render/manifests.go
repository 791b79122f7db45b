package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

func manifests(files *worktree.Tree, name string) ([]manifest.Object, error) {
	names, err := files.Documents(name)
	if err != nil {
		return nil, err
	}
	for _, file := range names {
		if IsKustomization(file) {
			return nil, fmt.Errorf("%s is a kustomization; write {kustomize: %s}", file, path.Dir(file))
		}
		if path.Base(file) == "Chart.yaml" {
			return nil, fmt.Errorf("%s belongs to a chart; write {helm: {chart: %s}}", file, path.Dir(file))
		}
	}
	var objects []manifest.Object
	var problems strictyaml.Problems
	for _, file := range names {
		raw, err := files.Read(file, MaxSize)
		if err != nil {
			problems = append(problems, strictyaml.Fail(file, 0, "%v", err)...)
			continue
		}
		found, wrong := Parse(file, raw)
		objects, problems = append(objects, found...), append(problems, wrong...)
	}
	return objects, problems.Err()
}

// Parse reads a file of manifests, which may hold several documents, empty ones and Lists.
func Parse(file string, raw []byte) ([]manifest.Object, strictyaml.Problems) {
	text, problems := strictyaml.SafeText(file, raw)
	var objects []manifest.Object
	for _, doc := range split(text) {
		found, wrong := doc.objects(file)
		objects, problems = append(objects, found...), append(problems, wrong...)
	}
	return objects, problems
}

// A section is one YAML document, and the line where it begins.
type section struct {
	text []byte
	line int
}

var (
	separator = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	errorLine = regexp.MustCompile(`line (\d+): (.*)`)
)

func split(text []byte) []section {
	sections, number := []section{{line: 1}}, 0
	for line := range bytes.Lines(text) {
		number++
		if separator.Match(line) {
			sections, line = append(sections, section{line: number}), line[3:]
		} else if bytes.HasPrefix(line, []byte("%YAML")) {
			line = []byte("\n")
		}
		last := &sections[len(sections)-1]
		last.text = append(last.text, line...)
	}
	return sections
}

// value decodes the document as kubectl does. It returns nil for an empty one.
func (s section) value() (value any, err error) {
	text := s.text
	switch {
	case json.Valid(text):
	case bytes.Contains(text, []byte("<<:")): // the strict reader takes an overridden merged key for a duplicate
		text, err = yaml.YAMLToJSON(text)
	default:
		text, err = yaml.YAMLToJSONStrict(text)
	}
	if err == nil {
		err = kjson.Unmarshal(text, &value)
	}
	return value, err
}

func (s section) objects(file string) ([]manifest.Object, strictyaml.Problems) {
	value, err := s.value()
	if err != nil {
		return nil, s.problem(file, err)
	}
	objects, err := flatten(value, file)
	if err != nil {
		return nil, strictyaml.Fail(file, s.line, "%v", err)
	}
	return objects, nil
}

func (s section) problem(file string, err error) strictyaml.Problems {
	line, cause := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if located := errorLine.FindStringSubmatch(cause); located != nil {
		line, _ = strconv.Atoi(located[1])
		cause = located[2]
	}
	problems := strictyaml.Syntax(file, s.text, line, cause)
	problems[0].Line += s.line - 1
	return problems
}

// explainSyntax replaces a YAML error from Helm or kustomize with the syntax error in the named file, if it has one.
// Their own messages give neither the user's name for the file nor a remedy.
func explainSyntax(files *worktree.Tree, name string, failure error) error {
	raw, err := files.Read(name, MaxSize)
	if err != nil || !strings.Contains(failure.Error(), "yaml: ") {
		return failure
	}
	text, problems := strictyaml.SafeText(name, raw)
	if problems != nil {
		return problems
	}
	for _, doc := range split(text) {
		if _, err := yaml.YAMLToJSON(doc.text); err != nil {
			return doc.problem(name, err)
		}
	}
	return failure
}

func flatten(value any, file string) ([]manifest.Object, error) {
	if value == nil {
		return nil, nil
	}
	content, _ := value.(map[string]any)
	o := manifest.Object{Unstructured: &unstructured.Unstructured{Object: content}, File: file}
	if o.GetKind() == "" || o.GetAPIVersion() == "" {
		return nil, errors.New("this document has no apiVersion or no kind; add them, or move the file out of the manifests")
	}
	items, isList := content["items"].([]any)
	if !strings.HasSuffix(o.GetKind(), "List") || !isList && content["items"] != nil {
		return []manifest.Object{o}, nil
	}
	var objects []manifest.Object
	for _, item := range items {
		found, err := flatten(item, file)
		if err != nil {
			return nil, err
		}
		objects = slices.Concat(objects, found)
	}
	return objects, nil
}
