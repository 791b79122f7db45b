package home

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/scenarios"
)

const settingsVersion = 1

// Settings are the operator's configuration. They live outside the repository, so a commit cannot change them.
type Settings struct {
	Version   int        `json:"version,omitempty"`
	Reviewers []Reviewer `json:"reviewers,omitempty"`
	// MinSerial maps a project to the oldest lock that is accepted.
	MinSerial map[string]int `json:"min_serial,omitempty"`
	// AllowDrafts lets a shared worker take --draft runs. The local one always does.
	AllowDrafts bool `json:"allow_drafts,omitempty"`
	// Secrets are what a project's {operator: NAME} may ask for.
	Secrets map[string]Secret   `json:"secrets,omitempty"`
	Egress  []scenarios.Address `json:"egress,omitempty"`
	// PodSecurity is baseline, the default, restricted or privileged.
	PodSecurity string    `json:"pod_security,omitempty"`
	Sandbox     Sandbox   `json:"sandbox,omitzero"`
	Agent       Agent     `json:"agent,omitzero"`
	Images      Images    `json:"images,omitzero"`
	K3d         K3d       `json:"k3d,omitzero"`
	Retention   Retention `json:"retention,omitzero"`
	Telegram    Telegram  `json:"telegram,omitzero"`
	GitHub      GitHub    `json:"github,omitzero"`
	// TemporalUI is the address of a shared Temporal's UI, for links.
	TemporalUI string `json:"temporal_ui,omitempty"`
}

// A Reviewer may sign contracts.
type Reviewer = contract.Reviewer

// Sandbox says how the candidate's commands run.
type Sandbox struct {
	// Isolation is auto, the default, bubblewrap, docker or none.
	Isolation string `json:"isolation,omitempty"`
	// Image holds the tools of commands that Docker isolates. On Linux they otherwise get this machine's.
	Image string `json:"image,omitempty"`
	// Env names further variables that they may see, and ReadOnly further paths.
	Env      []string `json:"env,omitempty"`
	ReadOnly []string `json:"read_only,omitempty"`
	// Ports are loopback ports that they may reach, such as a local package mirror's.
	Ports []int `json:"ports,omitempty"`
}

// Wanted is the isolation that the operator asks for. The variable lets a CI job demand one, whatever the file says.
func (s Sandbox) Wanted() string {
	return cmp.Or(os.Getenv("SHAKEDOWN_ISOLATION"), s.Isolation, "auto")
}

// Images says where published images come from, other than their own registries.
type Images struct {
	// Directory holds files that `docker save` wrote. Each supplies the images that it names.
	Directory string `json:"directory,omitempty"`
	// Mirrors maps a registry to the host and path that serve its images.
	Mirrors map[string]string `json:"mirrors,omitempty"`
}

// ImagesVariable overrides Images.Directory.
const ImagesVariable = "SHAKEDOWN_IMAGES"

// Supplied returns the directory of supplied images, if there is one.
func (i Images) Supplied() string { return cmp.Or(os.Getenv(ImagesVariable), i.Directory) }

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

// Retention bounds what an installation keeps. Evidence is not subject to it.
type Retention struct {
	// Runs is how many finished runs keep their logs, traffic and reports. It defaults to 50.
	Runs int `json:"runs,omitempty"`
	// CacheGiB bounds the cache of images, and again that of the commands' tools. It defaults to 10.
	CacheGiB int `json:"cache_gib,omitempty"`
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
