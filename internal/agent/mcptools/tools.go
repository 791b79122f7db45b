// Package mcptools offers one repository's runs to a coding agent, over the Model Context Protocol.
// It has no tool to review a contract, read a log or touch a cluster.
package mcptools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/output/report"
)

// A Repository is the only access that the tools have to the project and its runs.
type Repository interface {
	// Read loads a revision's contract.
	Read(ctx context.Context, asked api.Request) (api.Request, *project.Loaded, error)
	// Start returns the run's ID.
	Start(ctx context.Context, asked api.Request) (string, api.Request, error)
	// Follow waits until the run ends or the wait is over, and returns its state.
	Follow(ctx context.Context, run string, wait time.Duration) (RunState, error)
}

// A RunState is the progress of a run, and its outcome once it has one.
type RunState struct {
	// Status has every event so far.
	Status api.Status
	// Result is nil until the run has ended, and Evidence until it has been signed and verified.
	Result   *api.Result
	Evidence *evidence.Run
	// Extras are empty unless this machine did the run.
	Extras report.Extras
}

const instructions = `Shakedown qualifies this repository's commits: CI, a throwaway Kubernetes deployment, e2e tests, then reviewed faults.
To fix a failure: start_run with its scenario, follow_run until it has ended, read get_evidence, fix the smallest defect, commit, and run the same scenario again. Then start_run with no scenarios: only a whole run of a commit can qualify.
People own the contract: shakedown.yaml, shakedown.lock, the scenarios, the protected paths, and the workloads' containers, commands, replicas, resources, probes and grace periods. A commit that changes it is refused.
Do not repeat a failed run until it passes: evidence lists earlier attempts. Stop and ask a person when a run is inconclusive or refused.`

// outputSchema requires the one key that all answers share. Each tool describes its other keys.
var outputSchema = json.RawMessage(`{"type": "object", "required": ["qualifies"], "properties": {"qualifies": {"type": "boolean"}}}`)

// NewServer makes the server. Drafts run unreviewed faults and probes, so the user must allow them explicitly.
func NewServer(repository Repository, version string, allowDrafts bool) *mcp.Server {
	t := tools{repository: repository, allowDrafts: allowDrafts}
	server := mcp.NewServer(&mcp.Implementation{Name: "shakedown", Version: version}, &mcp.ServerOptions{Instructions: instructions})
	server.AddReceivingMiddleware(errorsDoNotQualify)
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: new(false)}
	mcp.AddTool(server, &mcp.Tool{
		Name: "list_scenarios", Annotations: reads, OutputSchema: outputSchema,
		Description: "List the scenarios of a commit's contract, each with its hypothesis, fault and expectations.",
	}, t.listScenarios)
	mcp.AddTool(server, &mcp.Tool{
		Name: "start_run", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)}, OutputSchema: outputSchema,
		Description: "Start a run of a commit in a throwaway environment, and return its ID at once. Changes that are not committed are left out.",
	}, t.startRun)
	mcp.AddTool(server, &mcp.Tool{
		Name: "start_search", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)}, OutputSchema: outputSchema,
		Description: "Start a search of a commit for faults that break it, within the contract's explore section, and return its run's ID at once. It never qualifies.",
	}, t.startSearch)
	mcp.AddTool(server, &mcp.Tool{
		Name: "follow_run", Annotations: reads, OutputSchema: outputSchema,
		Description: "Wait for a run, and return its events. While `ended` is false, call it again with `since` set to `next`.",
	}, t.followRun)
	mcp.AddTool(server, &mcp.Tool{
		Name: "get_evidence", Annotations: reads, OutputSchema: outputSchema,
		Description: "Return an ended run's redacted evidence: each stage and scenario, want against got, and a brief for fixing what failed.",
	}, t.getEvidence)
	return server
}

// errorsDoNotQualify adds `qualifies: false` to every error, including those that the SDK raises itself.
func errorsDoNotQualify(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if call, ok := result.(*mcp.CallToolResult); ok && call != nil && call.IsError {
			text := fmt.Sprint(call.GetError())
			call.StructuredContent = struct {
				Qualifies bool   `json:"qualifies"`
				Error     string `json:"error"`
			}{Error: text}
			call.Content = []mcp.Content{&mcp.TextContent{Text: text + "\nqualifies: false"}}
		}
		return result, err
	}
}

type tools struct {
	repository  Repository
	allowDrafts bool
}

type revision struct {
	Commit string `json:"commit,omitempty" jsonschema:"a revision of this repository; the default is HEAD"`
	Draft  bool   `json:"draft,omitempty" jsonschema:"take the working tree and an unreviewed contract, if the server allows that; never qualifies"`
}

func (t tools) request(in revision, scenarios []string) (api.Request, error) {
	if in.Draft && !t.allowDrafts {
		return api.Request{}, errors.New("this server takes no drafts; commit your change, or ask a person to start it with --allow-drafts")
	}
	return api.Request{Commit: in.Commit, Draft: in.Draft, Scenarios: scenarios}, nil
}
