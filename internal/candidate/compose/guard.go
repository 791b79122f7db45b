package compose

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// A guard checks the files that include and extends lead to, which the library would read from anywhere on the disk.
type guard struct {
	files *worktree.Tree
	seen  map[[2]string]bool
}

// file returns a Compose file's text. Its paths are relative to dir.
func (g guard) file(name, dir string) ([]byte, error) {
	text, err := readText(g.files, name)
	if err == nil {
		err = strictyaml.CheckAliases(name, text).Err()
	}
	if err != nil || g.seen[[2]string{name, dir}] {
		return text, err
	}
	g.seen[[2]string{name, dir}] = true
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc references
		if err := documents.Decode(&doc); errors.Is(err, io.EOF) {
			return text, nil
		} else if err != nil {
			return nil, syntaxProblem(name, text, err)
		}
		if err := g.follow(doc, dir); err != nil {
			return nil, strictyaml.Fail(name, 0, "include or extends: %v", err)
		}
	}
}

var errorLine = regexp.MustCompile(`line (\d+): (.*)`)

func syntaxProblem(name string, text []byte, err error) error {
	line, cause := 1, err.Error()
	if located := errorLine.FindStringSubmatch(cause); located != nil {
		line, _ = strconv.Atoi(located[1])
		cause = located[2]
	}
	return strictyaml.Syntax(name, text, line, cause)
}

func (g guard) follow(doc references, dir string) (err error) {
	inside := func(written string) string {
		if path.IsAbs(written) || strings.ContainsAny(written, "$:~") {
			err = cmp.Or(err, fmt.Errorf("%q is not a plain path; write one inside the repository", written))
		}
		return path.Join(dir, written)
	}
	check := func(_ []byte, failure error) { err = cmp.Or(err, failure) }
	for _, service := range doc.Services {
		if file := service.Extends.File; file != "" {
			check(g.file(inside(file), path.Dir(inside(file))))
		}
	}
	for _, include := range doc.Include {
		if len(include.Path) == 0 {
			continue
		}
		home := inside(cmp.Or(include.ProjectDirectory, path.Dir(include.Path[0])))
		for _, name := range include.Path {
			check(g.file(inside(name), home))
		}
		for _, name := range include.EnvFile {
			check(readText(g.files, inside(name)))
		}
		if _, absent := os.Stat(filepath.Join(g.files.Root, home, ".env")); absent == nil && len(include.EnvFile) == 0 {
			check(readText(g.files, path.Join(home, ".env")))
		}
	}
	return err
}

// references are the parts of a Compose file that name other files.
type references struct {
	Include  []include
	Services map[string]struct{ Extends extends }
}

type include struct {
	Path             paths
	EnvFile          paths  `yaml:"env_file"`
	ProjectDirectory string `yaml:"project_directory"`
}

func (i *include) UnmarshalYAML(n *yaml.Node) error {
	type keys include
	if n.Kind == yaml.ScalarNode {
		return n.Decode(&i.Path)
	}
	return n.Decode((*keys)(i))
}

type paths []string

func (p *paths) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		*p = paths{n.Value}
		return nil
	}
	return n.Decode((*[]string)(p))
}

// extends may also be the name of a service in the same file.
type extends struct{ File string }

func (e *extends) UnmarshalYAML(n *yaml.Node) error {
	type keys extends
	if n.Kind == yaml.ScalarNode {
		return nil
	}
	return n.Decode((*keys)(e))
}
