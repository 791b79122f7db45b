// Package github takes GitHub's push webhooks, and reports back with commit statuses.
package github

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
)

// GitHub gives up on a delivery after 10 seconds.
const acceptTimeout = 8 * time.Second

var (
	repositoryForm = regexp.MustCompile(`^[\w-]+/\.*[\w-][\w.-]*$`)
	commitForm     = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	deliveryForm   = regexp.MustCompile(`^[\w-]{1,64}$`)
)

// A Repository is one whose pushes the operator accepts. It is listed once for each project that it holds.
type Repository struct {
	// Name is owner/name.
	Name     string
	CloneURL string
	// Dir is the project's directory, where that is not the root.
	Dir string
	// Branches holds patterns as in path.Match. With none, every branch counts.
	Branches []string
}

// A Push is a commit that arrived on a branch.
type Push struct {
	// Repository, CloneURL and Dir come from the operator's list, never from the payload.
	Repository, CloneURL, Dir string
	Branch, Commit            string
	// Before is the commit that the branch had until then.
	Before string
	// Delivery is for logs only. It is not signed, so it cannot tell a redelivery from a new push.
	Delivery string
}

type webhook struct {
	secret       []byte
	repositories map[string][]Repository
	accept       func(context.Context, Push) error
	// unverified is the memory for bodies whose signature is not yet known to be good.
	unverified *semaphore.Weighted
}

// NewWebhook makes the handler for GitHub's deliveries. It calls accept before it answers, because GitHub never
// redelivers by itself and a lost push must show as a failed delivery. So accept must return quickly and be idempotent.
func NewWebhook(secret string, repositories []Repository, accept func(context.Context, Push) error) (http.Handler, error) {
	if secret == "" {
		return nil, errors.New("the webhook's secret is empty; set the one that GitHub signs with")
	}
	if len(repositories) == 0 {
		return nil, errors.New("no repository is listed; list those whose pushes may start a run")
	}
	h := &webhook{secret: []byte(secret), repositories: map[string][]Repository{}, accept: accept, unverified: semaphore.NewWeighted(maxUnverified)}
	for _, repository := range repositories {
		if err := repository.check(); err != nil {
			return nil, err
		}
		key := strings.ToLower(repository.Name)
		if slices.ContainsFunc(h.repositories[key], func(r Repository) bool { return path.Clean(r.Dir) == path.Clean(repository.Dir) }) {
			return nil, fmt.Errorf("repository %s is listed twice with the same dir; keep one entry", repository.Name)
		}
		h.repositories[key] = append(h.repositories[key], repository)
	}
	return h, nil
}

func (r Repository) check() error {
	if !repositoryForm.MatchString(r.Name) {
		return fmt.Errorf("%q is not a repository's name; write owner/name", r.Name)
	}
	if r.CloneURL == "" {
		return fmt.Errorf("repository %s has no clone URL; say where to fetch it from", r.Name)
	}
	// The URL is stored in workflow history, so it must not hold credentials.
	if u, err := url.Parse(r.CloneURL); strings.HasPrefix(r.CloneURL, "http") && (err != nil || u.User != nil) {
		return fmt.Errorf("repository %s has a URL that is malformed or holds credentials; give those to a git credential helper", r.Name)
	}
	if r.Dir != "" && !filepath.IsLocal(r.Dir) {
		return fmt.Errorf("repository %s: %q is not a directory inside it; write a relative path", r.Name, r.Dir)
	}
	for _, pattern := range r.Branches {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("repository %s: %q is not a branch pattern; write one such as main or release/*", r.Name, pattern)
		}
	}
	return nil
}

func (r Repository) follows(branch string) bool {
	return len(r.Branches) == 0 || slices.ContainsFunc(r.Branches, func(pattern string) bool {
		matches, _ := path.Match(pattern, branch)
		return matches
	})
}

// ServeHTTP answers with a sentence, which GitHub shows in the webhook's list of deliveries.
func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, sentence := h.handle(w, r)
	// Without a deadline, the server would wait for the rest of a rejected body. A second lets the client read the answer.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = fmt.Fprintln(w, sentence)
}

func (h *webhook) handle(w http.ResponseWriter, r *http.Request) (status int, sentence string) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, "this address takes GitHub's webhooks, by POST"
	}
	digits, signed := strings.CutPrefix(r.Header.Get("X-Hub-Signature-256"), "sha256=")
	signature, err := hex.DecodeString(digits)
	if !signed || err != nil {
		return http.StatusUnauthorized, "the delivery is not signed; give the webhook a secret"
	}
	body, err := h.verifiedBody(http.MaxBytesReader(w, r.Body, maxBody), signature)
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return http.StatusRequestEntityTooLarge, "the body is larger than any that GitHub sends"
	case errors.Is(err, errBusy):
		return http.StatusServiceUnavailable, "too many large bodies are arriving at once; redeliver"
	case errors.Is(err, errSignature):
		return http.StatusUnauthorized, "the signature does not match; check the webhook's secret"
	case err != nil:
		return http.StatusBadRequest, "the body did not arrive whole"
	}
	switch r.Header.Get("X-GitHub-Event") {
	case "ping":
		return http.StatusOK, "pong"
	case "push":
		return h.push(r, body)
	}
	return http.StatusOK, "ignored: not a push"
}

func (h *webhook) push(r *http.Request, body []byte) (status int, sentence string) {
	// A form is what GitHub sends unless the webhook's content type is changed.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "application/x-www-form-urlencoded" {
		if form, _ := url.ParseQuery(string(body)); form.Has("payload") {
			body = []byte(form.Get("payload"))
		}
	}
	var payload struct {
		Ref        string `json:"ref"`
		Before     string `json:"before"`
		After      string `json:"after"`
		Deleted    bool   `json:"deleted"`
		Repository struct {
			Name string `json:"full_name"`
		} `json:"repository"`
	}
	if err := json.Unmarshal(body, &payload); err != nil || !commitForm.MatchString(payload.After) {
		return http.StatusBadRequest, "the body is not a push with a commit's full hash"
	}
	projects, listed := h.repositories[strings.ToLower(payload.Repository.Name)]
	branch, isBranch := strings.CutPrefix(payload.Ref, "refs/heads/")
	projects = slices.DeleteFunc(slices.Clone(projects), func(r Repository) bool { return !r.follows(branch) })
	switch {
	case !listed:
		return http.StatusForbidden, "the operator has not listed this repository"
	case !isBranch || branch == "":
		return http.StatusOK, "ignored: not a branch"
	case payload.Deleted || strings.Trim(payload.After, "0") == "":
		return http.StatusOK, "ignored: the branch was deleted"
	case len(projects) == 0:
		return http.StatusOK, "ignored: the operator has not listed this branch"
	}
	push := Push{
		Branch: branch, Commit: payload.After, Before: commitForm.FindString(payload.Before),
		Delivery: deliveryForm.FindString(r.Header.Get("X-GitHub-Delivery")),
	}
	// The push is accepted even if the sender disconnects.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), acceptTimeout)
	defer cancel()
	for _, project := range projects {
		push.Repository, push.CloneURL, push.Dir = project.Name, project.CloneURL, project.Dir
		if err := h.accept(ctx, push); err != nil {
			slog.ErrorContext(ctx, "a push started no run", "repository", push.Repository, "commit", push.Commit, "error", err)
			return http.StatusServiceUnavailable, "the run could not be started; read the server's log, then redeliver"
		}
	}
	return http.StatusAccepted, "accepted " + push.Commit
}
