package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/report"
)

const maxDescription = 140

// A Status is what GitHub shows beside a commit. Only Final can make one that says success.
type Status struct{ state, description, link string }

// Context names the status of the project in a directory, so that a repository's projects do not overwrite each other's.
// It does not use the project's name, because a commit could change that to another project's.
func Context(dir string) string { return path.Join("shakedown", dir) }

// Pending is the status of a run that has not ended.
func Pending(description, link string) Status { return Status{"pending", describe(description), link} }

// Errored is the status of a commit that got no verdict from a run.
func Errored(description string) Status { return Status{"error", describe(description), ""} }

// Final is the status of a run that has ended. Branch protection reads it, so it is a success only if `verify` would
// accept the evidence. Any other pass is an error, as is an inconclusive run. The caller must have checked the run's
// signature, and about names the commit that gets the status.
func Final(run evidence.Run, about judge.Demands, link string) Status {
	state, description := "error", report.Headline(run)
	switch unmet := about.Unmet(run); {
	case len(unmet) > 0 && run.Commit != "":
		description = "the evidence of run " + run.ID + " does not count: " + unmet[0]
	case len(unmet) > 0:
		description = "inconclusive: run " + run.ID + " left no evidence"
	case run.Outcome.Verdict == verdict.Passed && run.Outcome.Qualifies:
		state = "success"
	case run.Outcome.Verdict == verdict.Failed:
		state = "failure"
	}
	return Status{state, describe(description), link}
}

// describe adapts text to GitHub, which rejects long descriptions and four-byte characters.
func describe(text string) string {
	line := strings.Map(func(r rune) rune {
		if r > 0xffff {
			return '\ufffd'
		}
		return r
	}, redact.Line(text))
	return redact.Shorten(line, maxDescription)
}

const requestTimeout = 15 * time.Second

// ErrPermanent marks a refusal that no retry will change, such as a wrong token or an unknown commit.
var ErrPermanent = errors.New("the commit status was refused")

// A RetryAfterError means that a rate limit was reached.
type RetryAfterError struct{ Delay time.Duration }

func (e *RetryAfterError) Error() string {
	return fmt.Sprintf("the GitHub rate limit was reached; it allows more in %s", e.Delay)
}

// Config says where statuses go, and under which name.
type Config struct {
	Token string
	// BaseURL defaults to github.com's API. GitHub Enterprise Server has its own at https://HOST/api/v3.
	BaseURL string
	// Context is the name that branch protection asks for, by default shakedown.
	Context string
}

// A Client sets commit statuses.
type Client struct {
	config Config
	http   *http.Client
}

// NewClient validates the settings without calling GitHub.
func NewClient(config Config) (*Client, error) {
	config.Token = strings.TrimSpace(config.Token)
	config.BaseURL = strings.TrimRight(cmp.Or(config.BaseURL, "https://api.github.com"), "/")
	config.Context = cmp.Or(config.Context, Context("."))
	if config.Token == "" || strings.ContainsFunc(config.Token, unicode.IsSpace) {
		return nil, errors.New("the GitHub token is empty or holds a space; give one that may write commit statuses")
	}
	if u, err := url.Parse(config.BaseURL); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("the GitHub API's address is not an http or https URL")
	}
	return &Client{config: config, http: &http.Client{Timeout: requestTimeout}}, nil
}

// SetStatus makes one attempt to set a commit's status. The repository is owner/name.
func (c *Client) SetStatus(ctx context.Context, repository, commit string, status Status) error {
	if !repositoryForm.MatchString(repository) || !commitForm.MatchString(commit) {
		return fmt.Errorf("%w: it needs owner/name and a full hash, not %q and %q", ErrPermanent, repository, commit)
	}
	body, err := json.Marshal(struct {
		State       string `json:"state"`
		Description string `json:"description"`
		Context     string `json:"context"`
		Link        string `json:"target_url,omitempty"`
	}{status.state, status.description, c.config.Context, status.link})
	if err != nil {
		return fmt.Errorf("encode the commit status: %w", err)
	}
	address := c.config.BaseURL + "/repos/" + repository + "/statuses/" + commit
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("prepare the commit status: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+c.config.Token)
	request.Header.Set("Accept", "application/vnd.github+json")
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "shakedown")
	response, err := c.http.Do(request)
	if err != nil {
		// The outer error only adds the address, which does not belong in workflow history.
		return fmt.Errorf("set the commit status: %w", cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = response.Body.Close() }()
	return c.classify(response)
}

func (c *Client) classify(response *http.Response) error {
	// Only 201 is a success. A 200 may be the answer to a redirect that turned the POST into a GET.
	if response.StatusCode == http.StatusCreated {
		return nil
	}
	var answer struct {
		Message string `json:"message"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&answer) // the status code says enough by itself
	if delay := rateLimit(response, answer.Message); delay > 0 {
		return &RetryAfterError{Delay: delay}
	}
	cause := fmt.Sprintf("GitHub answered %d %.200q", response.StatusCode, strings.ReplaceAll(answer.Message, c.config.Token, "***"))
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusRequestTimeout {
		return fmt.Errorf("set the commit status: %s", cause)
	}
	return fmt.Errorf("%w: %s; check the repository's name, and that the token may write its commit statuses", ErrPermanent, cause)
}

// rateLimit is how long GitHub's documentation says to wait, or 0 where the answer is no rate limit.
func rateLimit(response *http.Response, message string) time.Duration {
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusTooManyRequests {
		return 0
	}
	if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
		return time.Duration(max(seconds, 1)) * time.Second
	}
	reset, err := strconv.ParseInt(response.Header.Get("X-RateLimit-Reset"), 10, 64)
	if err == nil && response.Header.Get("X-RateLimit-Remaining") == "0" {
		return max(time.Until(time.Unix(reset, 0)).Round(time.Second), time.Second)
	}
	if response.StatusCode == http.StatusTooManyRequests || strings.Contains(message, "rate limit") {
		return time.Minute
	}
	return 0
}
