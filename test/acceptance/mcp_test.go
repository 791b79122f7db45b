//go:build real

package acceptance

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/test/harness"
)

type toolArguments struct {
	Run       string   `json:"run,omitempty"`
	Commit    string   `json:"commit,omitempty"`
	Scenarios []string `json:"scenarios,omitempty"`
	Draft     bool     `json:"draft,omitempty"`
	Since     int      `json:"since,omitempty"`
	Wait      int      `json:"wait_seconds,omitempty"`
	// Repository is no tool's argument.
	Repository string `json:"repository,omitempty"`
}

type toolAnswer struct {
	Qualifies           *bool
	Reasons             []string
	Error, Run, Verdict string
	Brief               string
	Ended               bool
	Next                int
	Events              []api.Event
	Scenarios           []struct {
		Name, Hypothesis, Verdict string
		Observed                  struct {
			Calls int `json:"physical_external_calls"`
		}
	}
}

// The client is the official SDK's, and any byte on stdout that is not the protocol ends its session.
func connectTools(t *testing.T, i *harness.Installation, repo *harness.Repo) *mcp.ClientSession {
	transport := &mcp.CommandTransport{Command: i.Command("mcp", repo.Dir, "--provider", "native")}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, session.Close()) })
	return session
}

func callTool(t *testing.T, session *mcp.ClientSession, tool string, arguments toolArguments, wantError string) (answer toolAnswer) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	harness.Must(t, err)
	text, err := json.Marshal(result.StructuredContent)
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(text, &answer))
	if answer.Qualifies == nil || *answer.Qualifies || result.IsError != (wantError != "") || !strings.Contains(answer.Error, wantError) {
		t.Fatalf("%s: want an answer that does not qualify, with the error %q, got %s", tool, wantError, text)
	}
	return answer
}

func TestMCPClientRunsAScenario(t *testing.T) {
	shared.join(t)
	i := harness.Warm(t)
	repo := harness.Relay(t, "baseline", "store-slow").Review(i)
	session := connectTools(t, i, repo)
	var tools []string
	for tool, err := range session.Tools(t.Context(), nil) {
		harness.Must(t, err)
		tools = append(tools, tool.Name)
	}
	if want := []string{"follow_run", "get_evidence", "list_scenarios", "start_run", "start_search"}; !slices.Equal(tools, want) {
		t.Errorf("want only %v, got %v", want, tools)
	}
	listed := callTool(t, session, "list_scenarios", toolArguments{}, "").Scenarios
	if len(listed) != 2 || listed[1].Hypothesis != "A slow store delays a job and no more." {
		t.Fatalf("got the scenarios %v", listed)
	}
	callTool(t, session, "start_run", toolArguments{Scenarios: []string{"nope"}}, "the contract has baseline, store-slow")
	callTool(t, session, "start_run", toolArguments{Commit: "nope"}, `no commit "nope"`)
	callTool(t, session, "start_run", toolArguments{Draft: true}, "--allow-drafts")
	callTool(t, session, "start_search", toolArguments{}, "no explore section")
	callTool(t, session, "start_run", toolArguments{Repository: t.TempDir()}, "repository")

	run := callTool(t, session, "start_run", toolArguments{Scenarios: []string{listed[1].Name}}, "").Run
	callTool(t, session, "get_evidence", toolArguments{Run: run}, "has not ended")
	var followed toolAnswer
	var states []string
	for !followed.Ended {
		followed = callTool(t, session, "follow_run", toolArguments{Run: run, Since: followed.Next, Wait: 3}, "")
		for _, event := range followed.Events {
			states = append(states, event.State)
		}
	}
	if followed.Verdict != "passed" || strings.Count(strings.Join(states, " "), "mutation_confirmed") != 1 {
		t.Errorf("want a pass with one proved fault, got %s after %v", followed.Verdict, states)
	}

	// A later server finds the run for the same repository, and for no other.
	got := callTool(t, connectTools(t, i, repo), "get_evidence", toolArguments{Run: run}, "")
	if !slices.Equal(got.Reasons, []string{"it is partial: 1 of 2 scenarios"}) || got.Scenarios[0].Observed.Calls != 3 {
		t.Errorf("want a partial run with 3 calls, got %+v", got)
	}
	callTool(t, connectTools(t, i, harness.Relay(t)), "get_evidence", toolArguments{Run: run}, "this repository has no run")
}
