// Package compose reads a Compose project, and turns its services into Kubernetes objects.
package compose

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

const maxFile = 1 << 20

var fileName = regexp.MustCompile(`^(docker-)?compose([._-].+)?\.ya?ml$`)

// IsFile reports whether a file is named as Compose files are.
func IsFile(name string) bool { return fileName.MatchString(path.Base(name)) }

// load reads nothing of this machine: variables come from the project's .env alone.
func load(ctx context.Context, files *worktree.Tree, source scenarios.Compose) (*types.Project, error) {
	dir := path.Dir(source.Files[0])
	details := types.ConfigDetails{WorkingDir: filepath.Join(files.Root, dir)}
	usual := path.Join(dir, ".env")
	variables, err := readText(files, cmp.Or(source.EnvFile, usual))
	if err != nil && (source.EnvFile != "" || !errors.Is(err, worktree.ErrMissing)) {
		return nil, err
	}
	if details.Environment, err = dotenv.Parse(bytes.NewReader(variables)); err != nil {
		// The library's message would quote the line, which may hold a secret.
		return nil, strictyaml.Fail(cmp.Or(source.EnvFile, usual), 0, "a line is not NAME=value, or lacks a closing quote; mend it")
	}
	details.Environment["PWD"] = cmp.Or(details.Environment["PWD"], ".")
	for _, name := range source.Files {
		text, err := guard{files, map[[2]string]bool{}}.file(name, dir)
		if err != nil {
			return nil, err
		}
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: filepath.Join(files.Root, name), Content: text})
	}
	project, err := loader.LoadWithContext(ctx, details, loader.WithProfiles(source.Profiles), func(o *loader.Options) {
		o.SetProjectName("app", false)
		o.SkipResolveEnvironment, o.SkipResolveLabels = true, true
	})
	if err == nil {
		err = checkProfiles(project, source.Profiles)
	}
	if err == nil {
		project, err = withEnvironment(project, files, map[string]string{usual: cmp.Or(source.EnvFile, usual)})
	}
	if err != nil {
		cause := strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), files.Root+"/", "")), " ")
		remedy := "`docker compose config` must accept it"
		if strings.Contains(cause, "variable") || strings.Contains(cause, "env_file") {
			remedy = "commit a .env with what it needs, or name another file in the source's env_file"
		}
		return nil, strictyaml.Fail(source.Files[0], 0, "%.1000s; %s", cause, remedy)
	}
	return project, nil
}

func checkProfiles(project *types.Project, wanted []string) error {
	known := project.AllServices().GetProfiles()
	for _, profile := range wanted {
		if !slices.Contains(known, profile) && profile != "*" {
			return fmt.Errorf("no service has the profile %q; %s", profile, strictyaml.Suggest(profile, known))
		}
	}
	return nil
}

func readText(files *worktree.Tree, name string) ([]byte, error) {
	raw, err := files.Read(name, maxFile)
	if err != nil {
		return nil, err
	}
	text, problems := strictyaml.Text(name, raw)
	return text, problems.Err()
}

// withEnvironment lets the library read each service's env_file, once that is known to be in the commit.
func withEnvironment(project *types.Project, files *worktree.Tree, standIns map[string]string) (*types.Project, error) {
	for _, name := range project.ServiceNames() {
		service := project.Services[name]
		var present []types.EnvFile
		for _, file := range service.EnvFiles {
			written := cmp.Or(standIns[files.Name(file.Path)], files.Name(file.Path))
			switch _, err := readText(files, written); {
			case err == nil:
				file.Path = filepath.Join(files.Root, written)
				present = append(present, file)
			case bool(file.Required) || !errors.Is(err, worktree.ErrMissing):
				return nil, fmt.Errorf("services.%s.env_file: %w", name, err)
			}
		}
		service.EnvFiles = present
		project.Services[name] = service
	}
	return project.WithServicesEnvironmentResolved(true)
}
