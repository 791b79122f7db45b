// Package scaffold writes a first project file and scenarios, from what a repository's manifests show.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/scenarios"
)

//go:embed templates
var templates embed.FS

// RulesFile holds the paragraph to give to a coding agent.
const RulesFile = ".shakedown/agent-rules.md"

// A Result says what was found and written.
type Result struct {
	// Found holds a sentence for each finding.
	Found []string
	// Written and Kept name files. One that already exists is kept as it is.
	Written, Kept []string
}

type file struct {
	name string
	text []byte
}

// A Request says what to deploy. With no sources, Init looks for them.
type Request struct {
	Sources []scenarios.Source
	// Values are files for a chart.
	Values []string
}

// Init sets a project up in root.
func Init(ctx context.Context, root string, asked Request) (Result, error) {
	files, err := worktree.Open(ctx, root)
	if err != nil {
		return Result{}, err
	}
	dir, err := os.OpenRoot(files.Root)
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = dir.Close() }()

	var result Result
	wanted, err := fixedFiles()
	if err != nil {
		return result, err
	}
	// Starter scenarios would not fit a project file that someone else wrote.
	if _, err := dir.Lstat(scenarios.ProjectFile); err == nil {
		result.Kept = []string{scenarios.ProjectFile}
	} else {
		app, err := survey(ctx, files, asked)
		if err != nil {
			return result, err
		}
		starters, err := app.files()
		if err != nil {
			return result, err
		}
		result.Found, wanted = app.describe(), append(starters, wanted...)
	}
	for _, f := range wanted {
		switch err := create(dir, f); {
		case errors.Is(err, fs.ErrExist):
			result.Kept = append(result.Kept, f.name)
		case err != nil:
			return result, fmt.Errorf("write %s: %w", f.name, err)
		default:
			result.Written = append(result.Written, f.name)
		}
	}
	return result, nil
}

func create(dir *os.Root, f file) error {
	if _, err := dir.Lstat(f.name); err == nil {
		return fs.ErrExist
	}
	return disk.PublishIn(dir, f.name, f.text)
}

func fixedFiles() ([]file, error) {
	project, projectErr := scenarios.Files.ReadFile("schema/project.json")
	scenario, scenarioErr := scenarios.Files.ReadFile("schema/scenario.json")
	rules, err := templates.ReadFile("templates/agent-rules.md")
	return []file{{RulesFile, rules}, {".shakedown/project.schema.json", project}, {".shakedown/scenario.schema.json", scenario}},
		errors.Join(projectErr, scenarioErr, err)
}

// A starter fills in one of the ready-made scenarios.
type starter struct {
	template   string
	Name, Link string
	Target     scenarios.Workload
}

func (a *application) files() ([]file, error) {
	text, err := fill(templates, "templates/shakedown.yaml.tmpl", a)
	if err != nil {
		return nil, err
	}
	files := []file{{scenarios.ProjectFile, text}}
	starters := []starter{{template: "baseline", Name: "baseline"}}
	if len(a.Workers) > 0 {
		starters = append(starters, starter{template: "killed", Name: label(a.Workers[0].Name, "-killed"), Target: a.Workers[0]})
	}
	// The first operation uses few of the links, and a fault that meets no work is inconclusive.
	for _, link := range a.Links[:min(1, len(a.Links))] {
		starters = append(starters, starter{template: "slow", Name: label(link.Name, "-slow"), Link: link.Name})
	}
	for _, s := range starters {
		if text, err = fill(scenarios.Files, "starter/"+s.template+".yaml.tmpl", s); err != nil {
			return nil, err
		}
		files = append(files, file{path.Join(a.ScenarioDir, s.Name+".yaml"), text})
	}
	return files, nil
}

func fill(from fs.FS, name string, data any) ([]byte, error) {
	parsed, err := template.New(path.Base(name)).Funcs(template.FuncMap{"quote": quote}).ParseFS(from, name)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = parsed.Execute(&text, data)
	return text.Bytes(), err
}

var (
	plainText = regexp.MustCompile(`^(\./|[A-Za-z])[A-Za-z0-9_./-]*$`)
	notLabel  = regexp.MustCompile(`[^a-z0-9]+`)
)

// quote quotes text if YAML would not otherwise read it as one string.
func quote(text string) string {
	if plainText.MatchString(text) && !slices.Contains([]string{"null", "true", "false"}, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}

// label converts a name to a valid scenario or link name that ends in the suffix.
func label(name, suffix string) string {
	const longest = 40
	name = strings.Trim(notLabel.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if name == "" || name[0] <= '9' {
		name = "app-" + name
	}
	return strings.TrimRight(name[:min(len(name), longest-len(suffix))], "-") + suffix
}
