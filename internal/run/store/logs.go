package store

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/model/podlog"
	"github.com/shakedown/shakedown/internal/model/redact"
)

// HarnessLog holds the harness's own errors. Their text could quote anything, so history only points to it.
const HarnessLog = "harness"

// Secrets are the operator's values that no log may show.
func (s *Store) Secrets() redact.Secrets {
	settings, _ := s.Home.Settings()
	var secrets redact.Secrets
	for _, secret := range settings.AllSecrets() {
		value, _ := secret.Read()
		secrets = secrets.With(value)
	}
	for _, name := range slices.Concat(settings.Sandbox.Env, settings.Agent.Env, []string{"TEMPORAL_API_KEY"}) {
		secrets = secrets.With(os.Getenv(name))
	}
	return secrets
}

// A Log is the text that one stage or experiment has logged.
type Log struct{ Name, Text string }

// Logs reads the run's logs, in order of name.
func (r *Run) Logs() ([]Log, error) {
	names, err := list(r.Path("logs"))
	if err != nil {
		return nil, err
	}
	var logs []Log
	for _, name := range names {
		text, err := os.ReadFile(r.Path("logs", name))
		if err != nil {
			return nil, err
		}
		logs = append(logs, Log{Name: strings.TrimSuffix(name, ".log"), Text: redact.Printable(string(text))})
	}
	return logs, nil
}

// Log returns one of the run's logs for writing.
func (r *Run) Log(name string) LogFile {
	return LogFile{Path: r.Path("logs", name+".log"), Secrets: r.Store.Secrets()}
}

// lastWords is how many lines of a crashed container are kept apart. A stack trace fits.
const lastWords = 60

// SavePodLogs adds a namespace's output to a log, and keeps the end of each container that crashed for LastWords.
func (r *Run) SavePodLogs(ctx context.Context, name string, read func(context.Context) ([]podlog.Log, error)) {
	// Logs come from the kubelet, and the API server would wait for a stalled one for ever.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	logs, err := read(ctx)
	text := podlog.Merge(logs)
	if err != nil {
		text += fmt.Sprintf("the pods' logs could not be read: %v", err)
	}
	r.Log(name).Print(text)
	for _, log := range logs {
		if log.Crashed != "" {
			_ = disk.Write(r.lastWordsPath(log.Crashed), []byte(log.Tail(lastWords))) // a brief does without them
		}
	}
}

// LastWords returns the end of a crashed container's log, or nothing.
func (r *Run) LastWords(containerID string) string {
	text, _ := os.ReadFile(r.lastWordsPath(containerID))
	return redact.Printable(r.Store.Secrets().Scrub(string(text)))
}

func (r *Run) lastWordsPath(containerID string) string {
	return r.Path("crashes", path.Base(containerID)+".log")
}

// A LogFile appends whole messages to a file, with the secrets scrubbed.
type LogFile struct {
	Path    string
	Secrets redact.Secrets
}

// Print ignores errors, because a log that cannot be written must not change a verdict.
func (l LogFile) Print(message string) {
	lines := redact.Printable(l.Secrets.Scrub(strings.TrimSuffix(message, "\n") + "\n"))
	_ = os.MkdirAll(filepath.Dir(l.Path), 0o700)
	if file, err := os.OpenFile(l.Path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600); err == nil {
		_, _ = file.WriteString(lines)
		_ = file.Close()
	}
}

func (l LogFile) Write(message []byte) (int, error) {
	l.Print(string(message))
	return len(message), nil
}

// A LogStream takes a command's output, which arrives in pieces. It holds back what may be the beginning
// of a secret, so it must be flushed.
type LogStream struct {
	File LogFile

	mu   sync.Mutex
	held []byte
}

func (s *LogStream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, p...)
	if bytes.ContainsRune(p, '\n') {
		s.release(s.File.Secrets.Settled(string(s.held)))
	}
	return len(p), nil
}

// Flush writes what was held back.
func (s *LogStream) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release(len(s.held))
}

func (s *LogStream) release(n int) {
	if n > 0 {
		s.File.Print(string(s.held[:n]))
		s.held = s.held[n:]
	}
}
