// Package sandbox runs commands that the harness does not trust: a candidate's CI, builds and end-to-end
// tests, and coding agents. docs/reference/threat-model.md says what each isolation stops.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
)

// Isolation is the mechanism that separates a command from the machine. Its value is recorded in evidence.
type Isolation string

const (
	// Auto asks for the best that the machine has. An empty Isolation does the same.
	Auto Isolation = "auto"
	// Bubblewrap gives a command its own view of files, processes and the network.
	Bubblewrap Isolation = "bubblewrap"
	// Docker gives it the same in a container.
	Docker Isolation = "docker"
	// None still scrubs the environment, limits time and output, and kills what the command started.
	None Isolation = "none"
)

// Config holds the operator's settings for a sandbox. Only Project may come from the candidate.
type Config struct {
	// Project names the cache that lasts from one command to the next.
	Project   string
	Isolation Isolation
	// Image is for Docker. Without it, a command has this machine's own tools on Linux, and those of defaultImage elsewhere.
	Image string
	// Hidden paths are masked even inside a visible directory. The user's home is always masked.
	Hidden []string
	// ReadOnly lists further paths to show.
	ReadOnly []string
	// PassEnv names further variables that every command receives.
	PassEnv []string
	// Ports on the host's loopback are open to every command.
	Ports []int
	// Denied lists hosts that no command may reach. A port is accepted and ignored, because a server
	// such as Temporal can be driven through several.
	Denied []string
	// Progress receives a line for each program that is fetched.
	Progress io.Writer
}

// A Sandbox runs commands for one project. It is safe for concurrent use.
type Sandbox struct {
	config Config
	// At most one of bwrap and engine is set.
	bwrap  string
	engine *engine
	lack   error
	host   host
}

// New prepares a sandbox. It fails when the configuration demands isolation that the machine lacks.
func New(ctx context.Context, config Config) (*Sandbox, error) {
	machine, err := inspectHost(ctx)
	if err != nil {
		return nil, err
	}
	for _, path := range config.ReadOnly {
		if !filepath.IsAbs(path) || !exists(path) {
			return nil, fmt.Errorf("the sandbox's read-only path %q must be absolute and must exist", path)
		}
		if len(withoutParents([]string{path}, machine.homes)) == 0 {
			return nil, fmt.Errorf("the sandbox's read-only path %q holds your home, keys and all; name the directories that are needed", path)
		}
	}
	s := &Sandbox{config: config, host: machine}
	switch wanted := cmp.Or(config.Isolation, Auto); wanted {
	case None:
	case Auto:
		if s.bwrap, err = findBubblewrap(ctx, config.Progress); err != nil {
			if noDocker := s.useDocker(ctx); noDocker != nil {
				s.lack = errors.Join(err, noDocker)
			}
		}
	case Bubblewrap:
		s.bwrap, err = findBubblewrap(ctx, config.Progress)
	case Docker:
		err = s.useDocker(ctx)
	default:
		return nil, fmt.Errorf("unknown isolation %q; use %s, %s, %s or %s", wanted, Auto, Bubblewrap, Docker, None)
	}
	if err != nil && (config.Isolation == Bubblewrap || config.Isolation == Docker) {
		return nil, fmt.Errorf("isolation %q is demanded: %w", config.Isolation, err)
	}
	// A cancelled trial must not be mistaken for a failed one.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// Isolation returns the isolation that every command gets.
func (s *Sandbox) Isolation() Isolation {
	switch {
	case s.bwrap != "":
		return Bubblewrap
	case s.engine != nil:
		return Docker
	}
	return None
}

// Lack says why there is no isolation, unless there is some or none was wanted.
func (s *Sandbox) Lack() error { return s.lack }

// Image names the one whose tools commands have. It is empty where they have this machine's.
func (s *Sandbox) Image() string { return cmp.Or(s.engine, &engine{}).image }

// Project is the name that the sandbox was made for.
func (s *Sandbox) Project() string { return s.config.Project }
