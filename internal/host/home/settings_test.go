package home

import (
	"os"
	"strings"
	"testing"
	"time"
)

func withSettings(t *testing.T, text string) Home {
	t.Helper()
	h := Home{Dir: t.TempDir()}
	if err := os.WriteFile(h.SettingsPath(), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return h
}

func TestTrustKeepsTheRest(t *testing.T) {
	h := withSettings(t, "\ufeffversion: 1\r\n# the team's chat\r\ntelegram: {chat: -100123, every: 5m, token: {env: T}}\r\negress: [\"a.example:443\"]\r\n")
	if err := h.Trust(Reviewer{Name: "ada", Key: "ssh-ed25519 AAAA"}); err != nil {
		t.Fatal(err)
	}
	s, err := h.Settings()
	if err != nil || len(s.Reviewers) != 1 || s.Telegram.Chat != "-100123" || s.Telegram.Every.Std() != 5*time.Minute || s.Egress[0].Port != 443 {
		t.Errorf("got %+v, %v", s, err)
	}
	if text, _ := os.ReadFile(h.SettingsPath()); !strings.Contains(string(text), "# the team's chat") {
		t.Errorf("the comment is gone:\n%s", text)
	}
}

func TestBadSettings(t *testing.T) {
	for text, want := range map[string]string{
		"reviewer: []": `did you mean "reviewers"`,
		"version: 1\n---\npod_security: restricted": "a second YAML document",
		"egress: &a [*a]":                        "aliases repeat too much",
		"\xff\xfev\x00":                          "save it as UTF-8",
		"sandbox:\n\tisolation: none":            "settings.yaml:2: not valid YAML or JSON: the line is indented with a tab",
		"version: 2":                             "upgrade shakedown",
		"pod_security: off":                      `settings.yaml:1: pod_security: there is no "off"`,
		"version: 1\nsandbox:\n  isolaton: none": `settings.yaml:3: sandbox`,
		"images:\n  directory: here":             "settings.yaml:2: images.directory: the path is not absolute",
		"telegram: {token: 123:secret}":          "settings.yaml",
	} {
		if _, err := withSettings(t, text).Settings(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "123:secret") {
			t.Errorf("%s: want %q, got %v", text, want, err)
		}
	}
}

func TestASecretFileAsNotepadSavesIt(t *testing.T) {
	file := withSettings(t, "\ufeffhunter22\r\n").SettingsPath()
	if got, err := (Secret{File: file}).Read(); got != "hunter22" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSerialOnlyRises(t *testing.T) {
	h := Home{Dir: t.TempDir()}
	for _, serial := range []int{2, 5, 3} {
		if err := h.RaiseSerial("shop", serial); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := h.Serial("shop"); got != 5 || err != nil {
		t.Errorf("want 5, got %d, %v", got, err)
	}
}

func TestTheManualsExampleIsValid(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if s, err := withSettings(t, example).Settings(); err != nil || len(s.Reviewers) != 1 {
		t.Errorf("got %+v, %v", s, err)
	}
}
