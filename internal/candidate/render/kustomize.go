package render

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/shakedown/shakedown/internal/candidate/worktree"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// IsKustomization reports whether the file has one of the names that kustomize reads.
func IsKustomization(file string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(file))
}

func kustomize(ctx context.Context, files *worktree.Tree, dir string) ([]manifest.Object, error) {
	if IsKustomization(dir) {
		dir = path.Dir(dir)
	}
	return job{Root: files.Root, Source: scenarios.Source{Kustomize: dir}}.run(ctx,
		fmt.Errorf("the kustomization takes over %s, or too much memory for its size; make its replacements, patches and bases repeat less", timeLimit))
}

// buildKustomization runs kustomize in this process, with no limit on time or memory. It counts the bytes read in input.
func buildKustomization(files *worktree.Tree, dir string, input *atomic.Int64) (objects []builtObject, err error) {
	defer recoverMergePanic(&err)
	full, err := files.Resolve(dir)
	if err != nil {
		return nil, err
	}
	disk := &guardedDisk{FileSystem: filesys.MakeFsOnDisk(), files: files, reads: map[string]int{}, input: input}
	// The default options allow no plugin, no function and no helm.
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, full)
	if disk.refused != nil {
		return nil, disk.refused
	}
	if _, copies := errors.AsType[*jsonpatch.AccumulatedCopySizeError](err); copies {
		return nil, errCopies
	} else if err != nil {
		cause := strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), files.Root+"/", "")), " ")
		return nil, explainSyntax(files, disk.last, fmt.Errorf("kustomize failed: %.1000s; make `kustomize build %s` work with no plugins", cause, dir))
	}
	size := 0
	for _, resource := range built.Resources() {
		file := dir
		if origin, err := resource.GetOrigin(); err == nil && origin != nil {
			file = path.Join(dir, origin.Path+origin.ConfiguredIn)
		}
		if err := resource.SetOrigin(nil); err != nil {
			return nil, fmt.Errorf("read what kustomize made: %w", err)
		}
		text, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("read what kustomize made: %w", err)
		}
		size += len(text)
		if size > MaxSize {
			return nil, fmt.Errorf("the kustomization is over the limit of %d MiB of output; make it render less, or split it", MaxSize>>20)
		}
		objects = append(objects, builtObject{File: file, JSON: text})
	}
	return objects, nil
}

// A guardedDisk is the file system that kustomize reads through. The library cannot turn remote references off, so each
// kustomization is checked for them before the library sees it.
type guardedDisk struct {
	filesys.FileSystem
	files *worktree.Tree
	reads map[string]int
	input *atomic.Int64
	// last names the file that was read most recently.
	last string
	// refused is the first refusal. The library discards such errors when it tries another interpretation of a path.
	refused error
}

func (d *guardedDisk) CleanedAbs(full string) (filesys.ConfirmedDir, string, error) {
	if _, err := d.files.Resolve(d.files.Name(full)); err != nil {
		return "", "", d.refuse(err)
	}
	return d.FileSystem.CleanedAbs(full)
}

var (
	yamlName = regexp.MustCompile(`(?i)\.ya?ml$`)
	// hiddenSeparator matches --- after a lone carriage return, or in UTF-16. The library sees neither.
	hiddenSeparator = regexp.MustCompile(`\r---|[\r\n]\x00-\x00-\x00-`)
)

func (d *guardedDisk) ReadFile(full string) ([]byte, error) {
	name := d.files.Name(full)
	content, err := d.files.Read(name, MaxSize)
	if err != nil {
		return nil, d.refuse(err)
	}
	d.last = name
	d.input.Add(int64(len(content)))
	d.reads[name]++
	if d.reads[name] > maxReads {
		return nil, d.refuse(strictyaml.Fail(name, 0, "the kustomization uses this file more than %d times; make its bases repeat less", maxReads))
	}
	if yamlName.MatchString(name) && hiddenSeparator.Match(content) {
		return nil, d.refuse(strictyaml.Fail(name, 0, "kustomize would read only its first document; save it as UTF-8, with LF or CRLF line endings"))
	}
	if err = strictyaml.CheckAliases(name, content).Err(); err == nil && IsKustomization(name) {
		content, err = d.kustomization(name, content)
	}
	return content, d.refuse(err)
}

func (d *guardedDisk) refuse(err error) error {
	if d.refused == nil && !errors.Is(err, worktree.ErrMissing) {
		d.refused = err
	}
	return err
}

// kustomization rejects remote references and Helm charts, and turns on the annotation that names each object's file.
func (d *guardedDisk) kustomization(name string, raw []byte) ([]byte, error) {
	text, problems := strictyaml.Text(name, raw)
	if problems != nil {
		return nil, problems
	}
	var k types.Kustomization
	if err := k.Unmarshal(text); err != nil {
		return nil, explainSyntax(d.files, name, strictyaml.Fail(name, 0, "%v; mend it, so that kustomize could read it", err))
	}
	if len(k.HelmCharts)+len(k.HelmChartInflationGenerator) > 0 {
		return nil, strictyaml.Fail(name, 0, "a kustomization may not run helm; list the chart as a helm source of its own")
	}
	k.BuildMetadata = append(k.BuildMetadata, types.OriginAnnotations)
	checked, err := json.Marshal(k)
	if err == nil {
		err = rejectRemote(checked)
	}
	for _, config := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		if err == nil {
			err = d.checkPlugin(path.Dir(name), config)
		}
	}
	if err != nil {
		return nil, strictyaml.Fail(name, 0, "%v", err)
	}
	return checked, nil
}

// checkPlugin rejects remote references in a generator or a transformer, which is either inline or the name of a file.
func (d *guardedDisk) checkPlugin(dir, config string) error {
	if strings.ContainsAny(config, "\n{") {
		if err := rejectRemote([]byte(config)); err != nil {
			return err
		}
	}
	name := path.Join(dir, config)
	if filepath.IsAbs(config) || d.files.IsDir(name) {
		return fmt.Errorf("the generator or transformer %q cannot be checked; name its files, by relative paths", config)
	}
	if _, err := d.files.Resolve(name); err != nil && strings.ContainsAny(config, "\n{") {
		return nil
	}
	content, err := d.files.Read(name, MaxSize)
	if err != nil {
		return err
	}
	text, problems := strictyaml.SafeText(name, content)
	if problems != nil {
		return problems
	}
	return rejectRemote(text)
}

var (
	remote = regexp.MustCompile(`(?i)^\s*(git::|https?:|[a-z]+://|[a-z][a-z0-9-]*@[^/]*[:/]|github\.com[/:])`)
	// freeText holds the keys whose values kustomize never loads.
	freeText = []string{
		"annotations", "commonAnnotations", "commonLabels", "imageTag", "imageTags", "images", "labels", "literals",
		"metadata", "patch", "sourceValue",
	}
)

func rejectRemote(text []byte) error {
	for _, doc := range split(text) {
		value, err := doc.value()
		if err != nil {
			return fmt.Errorf("a generator or a transformer is not valid YAML (%w); mend it", err)
		}
		if reference := firstRemote("", value); reference != "" {
			return fmt.Errorf("%q is remote, so the commit would not decide what is deployed; copy it into the repository", reference)
		}
	}
	return nil
}

func firstRemote(key string, value any) string {
	switch value := value.(type) {
	case string:
		if _, source, named := strings.Cut(value, "="); remote.MatchString(value) || named && strings.EqualFold(key, "files") && remote.MatchString(source) {
			return value
		}
	case []any:
		for _, item := range value {
			if reference := firstRemote(key, item); reference != "" {
				return reference
			}
		}
	case map[string]any:
		for key, child := range value {
			if reference := firstRemote(key, child); reference != "" && !slices.Contains(freeText, key) {
				return reference
			}
		}
	}
	return ""
}
