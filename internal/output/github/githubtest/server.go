// Package githubtest plays GitHub on loopback: it takes commit statuses, and signs push webhooks.
package githubtest

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/shakedown/shakedown/internal/output/github"
)

// Token is the only one that the server accepts.
const Token = "loopback-github-token"

// A Status is one that the server accepted.
type Status struct {
	Repository  string `json:"-"`
	Commit      string `json:"-"`
	State       string `json:"state"`
	Description string `json:"description"`
	Context     string `json:"context"`
	TargetURL   string `json:"target_url"`
}

// A Server stands in for GitHub's API until its test ends.
type Server struct {
	url string

	mu       sync.Mutex
	statuses []Status
}

// New starts a server.
func New(t testing.TB) *Server {
	s := &Server{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /repos/{owner}/{name}/statuses/{commit}", s.create)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// Config points a client at the server.
func (s *Server) Config() github.Config { return github.Config{Token: Token, BaseURL: s.url} }

// Statuses lists what was accepted, in order.
func (s *Server) Statuses() []Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.statuses)
}

func (s *Server) create(w http.ResponseWriter, r *http.Request) {
	status := Status{Repository: r.PathValue("owner") + "/" + r.PathValue("name"), Commit: r.PathValue("commit")}
	switch {
	case r.Header.Get("Authorization") != "Bearer "+Token:
		http.Error(w, `{"message":"Bad credentials"}`, http.StatusUnauthorized)
	case json.NewDecoder(r.Body).Decode(&status) != nil:
		http.Error(w, `{"message":"Problems parsing JSON"}`, http.StatusBadRequest)
	case !slices.Contains([]string{"error", "failure", "pending", "success"}, status.State),
		utf8.RuneCountInString(status.Description) > 140:
		http.Error(w, `{"message":"Validation Failed"}`, http.StatusUnprocessableEntity)
	default:
		s.mu.Lock()
		s.statuses = append(s.statuses, status)
		s.mu.Unlock()
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(status)
	}
}

// PushRequest is GitHub's signed delivery of a push. Its clone URL leads nowhere, so a receiver that
// trusts the payload fails.
func PushRequest(t testing.TB, url, secret, repository, branch, commit string) *http.Request {
	t.Helper()
	body := fmt.Appendf(nil, `{"ref":%q,"after":%q,"repository":{"full_name":%q,"clone_url":"not-from-the-payload"}}`,
		"refs/heads/"+branch, commit, repository)
	return Request(t, url, secret, "push", body)
}

// Request is GitHub's signed delivery of any event.
func Request(t testing.TB, url, secret, event string, body []byte) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", event)
	request.Header.Set("X-GitHub-Delivery", rand.Text())
	request.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	return request
}
