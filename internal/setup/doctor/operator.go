package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/output/telegram"
)

func (r Request) signingKey() Check {
	const name = "keys"
	path := r.Home.Path("keys", "signer.key")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ok(name, "the first run will make the key that signs evidence")
	} else if err == nil {
		_, err = evidence.ParseKey(text)
	}
	if err != nil {
		return problem(name, fmt.Sprintf("%s cannot sign: %v", path, err), "restore it, or remove it and signer.pub for a new pair, which verifiers must then be given")
	}
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
		return warning(name, "other users may read "+path, "run chmod 600 on it")
	}
	return ok(name, "evidence is signed by %s", path)
}

func (r Request) settings(settings home.Settings) []Check {
	const name = "settings"
	if _, err := os.Stat(r.Home.SettingsPath()); err != nil {
		return []Check{ok(name, "there is no %s, so the defaults hold", r.Home.SettingsPath())}
	}
	checks := []Check{ok(name, "%s", r.Home.SettingsPath())}
	secrets := map[string]home.Secret{"github.token": settings.GitHub.Token, "github.webhook_secret": settings.GitHub.WebhookSecret}
	for key, secret := range settings.Secrets {
		secrets["secrets."+key] = secret
	}
	for _, key := range slices.Sorted(maps.Keys(secrets)) {
		if _, err := secrets[key].Read(); err != nil && secrets[key].IsSet() {
			checks = append(checks, warning(name, fmt.Sprintf("%s has no value: %v", key, err), "supply it wherever a worker runs"))
		}
	}
	return checks
}

func (r Request) reviewers(reviewers []home.Reviewer) Check {
	const name = "reviewers"
	if len(reviewers) == 0 {
		return warning(name, "nobody is trusted to sign a contract, so only drafts run", "run `shakedown review` in a project, or list reviewers in "+r.Home.SettingsPath())
	}
	var names []string
	for _, reviewer := range reviewers {
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(reviewer.Key)); err != nil {
			return problem(name, fmt.Sprintf("the key of %q is not an SSH public key", reviewer.Name), "paste the whole line of their .pub file into "+r.Home.SettingsPath())
		}
		names = append(names, reviewer.Name)
	}
	return ok(name, "%s", strings.Join(names, ", "))
}

func (r Request) telegram(ctx context.Context, settings home.Telegram) Check {
	const name = "telegram"
	// A run works without notifications, so a failure is a problem only with --notify.
	severity := warning
	if r.Notify {
		severity = problem
	} else if settings == (home.Telegram{}) {
		return ok(name, "not set up, so no messages are sent")
	}
	sender, err := telegram.FromSettings(settings)
	if err == nil && r.Notify {
		err = sender.SendTest(ctx)
	}
	switch {
	case err != nil:
		return severity(name, err.Error(), "check telegram.token and telegram.chat in "+r.Home.SettingsPath())
	case r.Notify:
		return ok(name, "a test message was delivered")
	}
	return ok(name, "set up; `shakedown doctor --notify` sends a test message")
}
