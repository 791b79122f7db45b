package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/host/programs"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/output/telegram/telegramtest"
	"github.com/shakedown/shakedown/internal/setup/doctor"
)

// A patient is a machine with an engine that answers, the programs that a run needs, and no state.
type patient struct {
	t   *testing.T
	dir string
}

func newPatient(t *testing.T) patient {
	p := patient{t, t.TempDir()}
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Api-Version", "1.44")
		fmt.Fprint(w, cmp.Or(os.Getenv("ENGINE_SAYS"), `{"Arch": "amd64"}`))
	}))
	t.Cleanup(engine.Close)
	for name, value := range map[string]string{
		"HOME": p.path("user"), home.Variable: p.path("home"), "SHAKEDOWN_CACHE": p.path("cache"), "PATH": p.path("bin"),
		"DOCKER_HOST": "tcp://" + engine.Listener.Addr().String(), "DOCKER_CONTEXT": "", "DOCKER_TLS_VERIFY": "",
		programs.ChannelVariable: "off", "TEMPORAL_ADDRESS": "", "TEMPORAL_CONFIG_FILE": p.path("no-profile"),
	} {
		t.Setenv(name, value)
	}
	for _, program := range []string{"git", "go", "temporal"} {
		p.write("bin/"+program, "#!/bin/sh\nexit 1\n")
	}
	return p
}

func (p patient) path(name string) string { return filepath.Join(p.dir, name) }

func (p patient) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p patient) write(name, text string) {
	p.must(os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	p.must(os.WriteFile(p.path(name), []byte(text), 0o755))
}

func (p patient) examine(code int, args ...string) string {
	p.t.Helper()
	var out bytes.Buffer
	if got := run(p.t.Context(), append([]string{"doctor"}, args...), nil, &out, &out); got != code {
		p.t.Fatalf("want exit %d, got %d:\n%s", code, got, &out)
	}
	return out.String()
}

func TestDoctorFetchesAndWritesNothing(t *testing.T) {
	p := newPatient(t)
	t.Setenv(programs.ChannelVariable, "")
	out := p.examine(exitPassed)
	for _, want := range []string{"k3d, because Docker answers", "the first run will fetch temporalio-cli", "only drafts run", "This machine is ready."} {
		if !strings.Contains(out, want) {
			t.Errorf("want %q in:\n%s", want, out)
		}
	}
	if entries, _ := os.ReadDir(p.dir); len(entries) != 1 {
		t.Errorf("want only bin, got %v", entries)
	}
}

func TestDoctorGivesEachRemedy(t *testing.T) {
	settings := func(text string) func(patient) { return func(p patient) { p.write("home/settings.yaml", text) } }
	without := func(name string) func(patient) { return func(p patient) { p.must(os.Remove(p.path(name))) } }
	for _, c := range []struct {
		check  string
		state  doctor.State
		remedy string
		spoil  func(patient)
	}{
		{"docker", doctor.Problem, "start Docker", func(p patient) { p.t.Setenv("DOCKER_HOST", "unix://"+p.path("s")) }},
		{"docker", doctor.Problem, "Delegate=", func(p patient) { p.t.Setenv("ENGINE_SAYS", `{"SecurityOptions": ["name=rootless"]}`) }},
		{"docker", doctor.Warning, "rootful Docker", func(p patient) { p.t.Setenv("ENGINE_SAYS", `{"Components": [{"Name": "Podman Engine"}]}`) }},
		{"provider", doctor.Problem, "remove that file", func(p patient) { p.write("home/warm.json", "{") }},
		{"programs", doctor.Problem, "install git", without("bin/git")},
		{"programs", doctor.Warning, "install Go", without("bin/go")},
		{"programs", doctor.Problem, "install the Temporal CLI", without("bin/temporal")},
		{"disk", doctor.Problem, "set SHAKEDOWN_CACHE", func(p patient) { p.write("cache", "a file") }},
		{"keys", doctor.Problem, "restore it", func(p patient) { p.write("home/keys/signer.key", "torn") }},
		{"keys", doctor.Warning, "chmod 600", func(p patient) {
			_, err := home.Home{Dir: p.path("home")}.SigningKey()
			p.must(err)
			p.must(os.Chmod(p.path("home/keys/signer.key"), 0o644))
		}},
		{"settings", doctor.Problem, "mend that file", settings("reviewrs: []")},
		{"settings", doctor.Warning, "supply it", settings("secrets: {model: {env: SHAKEDOWN_TEST_UNSET}}")},
		{"reviewers", doctor.Problem, ".pub file", settings("reviewers: [{name: ada, key: AAAA}]")},
		{"sandbox", doctor.Warning, "remove sandbox.isolation", settings("sandbox: {isolation: none}")},
		{"sandbox", doctor.Problem, "user namespaces", settings("sandbox: {isolation: bubblewrap}")},
		{"settings", doctor.Problem, "mend that file", settings("sandbox: {isolation: jail}")},
		{"sandbox", doctor.Problem, "sandbox.read_only", settings("sandbox: {read_only: [relative]}")},
		{"telegram", doctor.Warning, "telegram.token", settings("telegram: {chat: '1'}")},
		{"temporal", doctor.Problem, "TEMPORAL_ADDRESS", func(p patient) {
			server := httptest.NewUnstartedServer(nil)
			server.Config.ConnState = func(conn net.Conn, _ http.ConnState) { _ = conn.Close() }
			server.Start()
			p.t.Cleanup(server.Close)
			p.t.Setenv("TEMPORAL_ADDRESS", server.Listener.Addr().String())
		}},
	} {
		t.Run(c.check, func(t *testing.T) {
			p := newPatient(t)
			c.spoil(p)
			code := exitPassed
			if c.state == doctor.Problem {
				code = exitFailed
			}
			var report doctor.Report
			p.must(json.Unmarshal([]byte(p.examine(code, "--json", "--provider", "k3d")), &report))
			if !slices.ContainsFunc(report.Checks, func(got doctor.Check) bool {
				return got.Name == c.check && got.State == c.state && strings.Contains(got.Remedy, c.remedy)
			}) {
				t.Errorf("want a %s with %q, got %+v", c.state, c.remedy, report.Checks)
			}
		})
	}
}

func TestDoctorNotifiesOnlyWhenAsked(t *testing.T) {
	p, server := newPatient(t), telegramtest.New(t)
	p.examine(exitFailed, "--notify")

	config := server.Config()
	t.Setenv("BOT_TOKEN", config.Token)
	p.write("home/settings.yaml", fmt.Sprintf("telegram: {token: {env: BOT_TOKEN}, chat: %q, api: %q}", config.Chat, config.BaseURL))
	p.examine(exitPassed)
	p.examine(exitPassed, "--notify")
	if got := server.Messages(); len(got) != 1 {
		t.Errorf("want one message, got %v", got)
	}
	server.Fail(http.StatusUnauthorized)
	if out := p.examine(exitFailed, "--notify"); !strings.Contains(out, "check the token") || strings.Contains(out, config.Token) {
		t.Errorf("want the remedy and not the token, got:\n%s", out)
	}
}
