package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/filelock"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

const settingsVersion = 1

// Settings are the operator's configuration. They live outside the repository, so a commit cannot change them.
type Settings struct {
	Version   int        `json:"version"`
	Reviewers []Reviewer `json:"reviewers,omitempty"`
	// MinSerial maps a project to the oldest lock that is accepted.
	MinSerial map[string]int `json:"min_serial,omitempty"`
	// AllowDrafts lets a shared worker take --draft runs. The local one always does.
	AllowDrafts bool `json:"allow_drafts,omitempty"`
	// Secrets are what a project's {operator: NAME} may ask for.
	Secrets map[string]Secret   `json:"secrets,omitempty"`
	Egress  []scenarios.Address `json:"egress,omitempty"`
	// PodSecurity is baseline, the default, restricted or privileged.
	PodSecurity string   `json:"pod_security,omitempty"`
	Sandbox     Sandbox  `json:"sandbox,omitzero"`
	Agent       Agent    `json:"agent,omitzero"`
	K3d         K3d      `json:"k3d,omitzero"`
	Telegram    Telegram `json:"telegram,omitzero"`
	GitHub      GitHub   `json:"github,omitzero"`
	// TemporalUI is the address of a shared Temporal's UI, for links.
	TemporalUI string `json:"temporal_ui,omitempty"`
}

// A Reviewer may sign contracts.
type Reviewer = contract.Reviewer

// Sandbox says how the candidate's commands run.
type Sandbox struct {
	// Isolation is auto, the default, bubblewrap or none.
	Isolation string `json:"isolation,omitempty"`
	// Env names further variables that they may see, and ReadOnly further paths.
	Env      []string `json:"env,omitempty"`
	ReadOnly []string `json:"read_only,omitempty"`
	// Ports are loopback ports that they may reach, such as a local package mirror's.
	Ports []int `json:"ports,omitempty"`
}

// Agent is what a coding agent may see beyond the sandbox's own allowance.
type Agent struct {
	Env      []string `json:"env,omitempty"`
	ReadOnly []string `json:"read_only,omitempty"`
	// Commands are the only ones that a shared worker runs as an agent. The local one runs any of its user's.
	Commands []string `json:"commands,omitempty"`
	// CrashLogs lets a brief carry the scrubbed last lines of a container that crashed, which may hold the application's data.
	CrashLogs bool `json:"crash_logs,omitempty"`
}

// K3d overrides the k3d provider's defaults.
type K3d struct {
	K3sImage   string `json:"k3s_image,omitempty"`
	ToolsImage string `json:"tools_image,omitempty"`
}

// Telegram configures progress updates to a Telegram chat.
type Telegram struct {
	Token Secret `json:"token,omitzero"`
	Chat  string `json:"chat,omitempty"`
	// Every defaults to ten minutes.
	Every scenarios.Duration `json:"every,omitempty"`
	API   string             `json:"api,omitempty"`
}

// Interval is the time between updates.
func (t Telegram) Interval() time.Duration { return cmp.Or(t.Every.Std(), 10*time.Minute) }

// GitHub configures webhooks and commit statuses.
type GitHub struct {
	WebhookSecret Secret       `json:"webhook_secret,omitzero"`
	Token         Secret       `json:"token,omitzero"`
	API           string       `json:"api,omitempty"`
	Repositories  []Repository `json:"repositories,omitempty"`
	// CancelSuperseded makes a newer push cancel the older run of its branch.
	CancelSuperseded bool `json:"cancel_superseded,omitempty"`
}

// A Repository is one whose pushes are accepted.
type Repository struct {
	// Name is owner/name, and URL is where to clone it from.
	Name string `json:"name"`
	URL  string `json:"url"`
	// Dir is the project's directory, where that is not the root.
	Dir string `json:"dir,omitempty"`
	// Branches holds patterns such as release/*. With none, every branch counts.
	Branches []string `json:"branches,omitempty"`
}

// A Secret says where a value is kept: in a variable or in a file.
type Secret struct {
	Env  string `json:"env,omitempty"`
	File string `json:"file,omitempty"`
}

// IsSet reports whether the operator named a variable or a file.
func (s Secret) IsSet() bool { return s != Secret{} }

// Read returns the value, which is never empty.
func (s Secret) Read() (string, error) {
	value, place := os.Getenv(s.Env), "the variable "+s.Env
	if s.File != "" {
		data, err := os.ReadFile(s.File)
		if err != nil {
			return "", err
		}
		value, place = strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n"), "the file "+s.File
	}
	if !s.IsSet() {
		return "", errors.New("it is not in the settings; write {env: NAME} or {file: PATH}")
	} else if value == "" {
		return "", fmt.Errorf("%s is empty", place)
	}
	return value, nil
}

// AllSecrets lists every secret that the settings name.
func (s Settings) AllSecrets() []Secret {
	all := append(slices.Collect(maps.Values(s.Secrets)), s.Telegram.Token, s.GitHub.Token, s.GitHub.WebhookSecret)
	return slices.DeleteFunc(all, func(secret Secret) bool { return !secret.IsSet() })
}

// SecretFiles lists the files that hold secrets.
func (s Settings) SecretFiles() []string {
	var files []string
	for _, secret := range s.AllSecrets() {
		if secret.File != "" {
			files = append(files, secret.File)
		}
	}
	return files
}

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
	switch {
	case s.Version > settingsVersion:
		return s, fmt.Errorf("%s has version %d, and this program reads up to %d; upgrade shakedown", h.SettingsPath(), s.Version, settingsVersion)
	case err != nil:
		// The message leaves out the source excerpt, which could show a token pasted in by mistake.
		return s, fmt.Errorf("%s: %s; docs/reference/settings.md lists the keys", h.SettingsPath(), yaml.FormatError(err, false, false))
	case !slices.Contains([]string{"", "baseline", "restricted", "privileged"}, s.PodSecurity):
		return s, fmt.Errorf("%s: pod_security is %q; write baseline, restricted or privileged", h.SettingsPath(), s.PodSecurity)
	}
	s.Version = settingsVersion
	return s, nil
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
