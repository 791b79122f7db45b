package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// SettingsPath returns the path of the operator's settings file.
func (h Home) SettingsPath() string { return h.Path("settings.yaml") }

// Settings reads the operator's file. Without one, nobody is trusted and nothing is allowed.
func (h Home) Settings() (Settings, error) {
	text, err := os.ReadFile(h.SettingsPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Settings{}, err
	}
	text, problems := strictyaml.OneDocument(h.SettingsPath(), text)
	if problems != nil {
		// The error must not be Problems, which stands for a mistake in the candidate's files.
		return Settings{}, errors.New(problems.Error())
	}
	var s Settings
	err = yaml.UnmarshalWithOptions(text, &s, yaml.Strict())
	if s.Version > settingsVersion {
		return s, fmt.Errorf("%s has version %d, and this program reads up to %d; upgrade shakedown", h.SettingsPath(), s.Version, settingsVersion)
	} else if err := s.explain(h.SettingsPath(), text, err); err != nil {
		return s, err
	}
	s.Version = settingsVersion
	return s, nil
}

var quoted = regexp.MustCompile(`the text "(?:[^"\\]|\\.)*"`)

// explain gives the line and key of what is wrong with the settings. The decoder, whose error is unread, decides what
// is accepted, and the stricter reader only finds the words.
func (s Settings) explain(file string, text []byte, unread error) error {
	doc, problems := strictyaml.Parse(file, text)
	if doc != nil {
		if unread != nil {
			doc.Decode(new(Settings))
		}
		s.check(doc)
		problems = doc.Problems()
	}
	switch {
	case len(problems) > 0 && (doc != nil || unread != nil):
		// A value could be a token that was pasted in by mistake.
		return errors.New(quoted.ReplaceAllString(problems.Error(), "text"))
	case unread != nil:
		return fmt.Errorf("%s: %s; docs/reference/settings.md lists the keys", file, yaml.FormatError(unread, false, false))
	}
	return nil
}

func (s Settings) check(doc *strictyaml.Document) {
	oneOf := func(at strictyaml.Path, value string, known ...string) {
		if value != "" && !slices.Contains(known, value) {
			doc.Report(at, "there is no %q; %s", value, strictyaml.Suggest(value, known))
		}
	}
	oneOf(strictyaml.At("pod_security"), s.PodSecurity, "baseline", "restricted", "privileged")
	oneOf(strictyaml.At("sandbox", "isolation"), s.Sandbox.Isolation, "auto", "bubblewrap", "docker", "none")
	for key, value := range map[string]int{"runs": s.Retention.Runs, "cache_gib": s.Retention.CacheGiB} {
		if value < 0 {
			doc.Report(strictyaml.At("retention", key), "it cannot be %d; write a number above zero", value)
		}
	}
	if dir := s.Images.Directory; dir != "" && !filepath.IsAbs(dir) {
		doc.Report(strictyaml.At("images", "directory"), "the path is not absolute; write it from /")
	}
	for registry, mirror := range s.Images.Mirrors {
		if mirror == "" || strings.Contains(registry, "/") || strings.Contains(mirror, "://") {
			doc.Report(strictyaml.At("images", "mirrors", registry), "write a registry's host, and its mirror with no scheme, such as docker.io: mirror.example.com/hub")
		}
	}
}

// Trust adds a reviewer to the operator's file, and keeps its comments.
func (h Home) Trust(reviewer Reviewer) error {
	unlock, err := filelock.Lock(h.Path(".settings.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	s, err := h.Settings()
	if err != nil {
		return err
	}
	comments := yaml.CommentMap{}
	if old, err := os.ReadFile(h.SettingsPath()); err == nil {
		_ = yaml.UnmarshalWithOptions(old, &Settings{}, yaml.CommentToMap(comments))
	}
	s.Reviewers = append(s.Reviewers, reviewer)
	text, err := yaml.MarshalWithOptions(s, yaml.WithComment(comments), yaml.IndentSequence(true))
	if err != nil {
		return fmt.Errorf("encode the settings: %w", err)
	}
	return disk.Write(h.SettingsPath(), text)
}
