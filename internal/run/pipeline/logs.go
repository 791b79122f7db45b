package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/shakedown/shakedown/internal/model/redact"
)

// HarnessLog holds the harness's own errors. Their text could quote anything, so history gets only a pointer to it.
const HarnessLog = "harness"

// Secrets are the operator's values that no log may show.
func (m *Machine) Secrets() redact.Secrets {
	settings, _ := m.Home.Settings()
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

// Log adds lines to one of the run's logs.
func (r *Run) Log(name, text string) {
	fmt.Fprint(r.messages(name), text)
}

// A Log is the text of one stage or experiment.
type Log struct{ Name, Text string }

// Logs lists the run's logs by name.
func (r *Run) Logs() ([]Log, error) {
	entries, err := os.ReadDir(r.path("logs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var logs []Log
	for _, entry := range entries {
		text, err := os.ReadFile(r.path("logs", entry.Name()))
		if err != nil {
			return nil, err
		}
		logs = append(logs, Log{Name: strings.TrimSuffix(entry.Name(), ".log"), Text: redact.Printable(string(text))})
	}
	return logs, nil
}

func (r *Run) log(name string, secrets redact.Secrets) *logWriter {
	return &logWriter{path: r.path("logs", name+".log"), secrets: secrets}
}

func (r *Run) messages(name string) messageLog {
	return messageLog{path: r.path("logs", name+".log"), secrets: r.machine.Secrets()}
}

// A messageLog takes each write for a whole message.
type messageLog struct {
	path    string
	secrets redact.Secrets
}

// Write never fails: a log that cannot be written must not change a verdict.
func (l messageLog) Write(p []byte) (int, error) {
	lines := redact.Printable(l.secrets.Scrub(strings.TrimSuffix(string(p), "\n") + "\n"))
	_ = os.MkdirAll(filepath.Dir(l.path), 0o700)
	if file, err := os.OpenFile(l.path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600); err == nil {
		_, _ = file.WriteString(lines)
		_ = file.Close()
	}
	return len(p), nil
}

// A logWriter takes a command's output, which arrives in pieces. It holds back what may be the beginning
// of a secret, so it must be flushed.
type logWriter struct {
	path    string
	secrets redact.Secrets

	mu   sync.Mutex
	held []byte
}

func (w *logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held = append(w.held, p...); bytes.ContainsRune(p, '\n') {
		w.release(w.secrets.Settled(string(w.held)))
	}
	return len(p), nil
}

func (w *logWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.release(len(w.held))
}

func (w *logWriter) release(n int) {
	if n > 0 {
		_, _ = messageLog{w.path, w.secrets}.Write(w.held[:n])
		w.held = w.held[n:]
	}
}
