package scenarios

import (
	"context"
	"strings"

	"github.com/shakedown/shakedown/internal/model/field"
)

// An ExecProbe runs a command in a pod. Its answer offers exit_code, text and body.
type ExecProbe struct {
	Target Workload `json:"target"`
	// Pod names one of the target's pods, such as db-0 or ${leader}. The default is the oldest that is running.
	Pod string `json:"pod,omitempty"`
	// Container defaults to kubectl's default container.
	Container string   `json:"container,omitempty"`
	Command   []string `json:"command"`
}

func (e *ExecProbe) check(c checker, at path) {
	named := placeholder.ReplaceAllString(e.Pod, "x")
	if c.Has(at.To("pod")) && (!subdomain.MatchString(named) || named == e.Pod && !strings.HasPrefix(named, e.Target.Name+"-")) {
		c.Report(at.To("pod"), "%q cannot be a pod of %s; write its name, such as %s-0, or a saved value, such as ${leader}", e.Pod, e.Target, e.Target.Name)
	}
	if len(e.Command) == 0 {
		c.Report(at.To("command"), "there is no command; give the program and its arguments, such as [redis-cli, ping]")
	}
}

func (*ExecProbe) answer() answerSpec {
	return answerSpec{name: "an exec answer", offers: []string{"exit_code", "text", "body"}, success: "exit_code == 0"}
}

// Reach implements ProbeKind.
func (e *ExecProbe) Reach() ProbeReach {
	return ProbeReach{Target: e.Target, Container: &e.Container, Pod: e.Pod}
}

// Ask implements ProbeKind.
func (e *ExecProbe) Ask(ctx context.Context, env ProbeEnv) (field.Set, error) {
	stdout, code, err := env.Run(ctx, *e)
	if err != nil {
		return nil, err
	}
	return content(stdout).With("", field.Set{"exit_code": field.Int(code)}), nil
}
