package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/run/commit"
	"github.com/shakedown/shakedown/internal/setup/reviewkey"
)

// A review is the state of one `shakedown review` command.
type review struct {
	keyFile    string
	yes, trust bool

	cmd      *cobra.Command
	loaded   *project.Loaded
	home     home.Home
	settings home.Settings
	// oldest is the lowest serial that this installation accepts on this branch, and newest the highest that it has seen on any.
	oldest, newest int
	// tests are those in the source now.
	tests []string
	// key.Public is nil until a key has been found or made.
	key reviewkey.Key
}

func reviewCommand() *cobra.Command {
	var r review
	cmd := &cobra.Command{
		Use:   "review [REPO]",
		Short: "Show what changed in the contract, and sign it into shakedown.lock",
		Long: `Review shows how the working tree's contract differs from the last reviewed one, marks what got
weaker, and signs shakedown.lock with your SSH key. Commit the lock with the change.

Without --key, it uses a key that is already trusted, then your usual SSH key, and otherwise makes one.
If the operator's settings list no reviewer yet, it adds that key as the first.`,
		Example: "  shakedown review\n  shakedown review --key ~/.ssh/id_ed25519\n  shakedown review ../shop --trust --yes",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			r.cmd = cmd
			if r.loaded, err = project.Load(cmd.Context(), projectRoot(args)); err != nil {
				return explainLoad(cmd, err)
			}
			return r.run()
		},
	}
	cmd.Flags().StringVar(&r.keyFile, "key", "", "the SSH key `FILE` to sign with; give a public key to sign with ssh-agent")
	cmd.Flags().BoolVar(&r.yes, "yes", false, "sign without asking")
	cmd.Flags().BoolVar(&r.trust, "trust", false, "add the key to this installation's reviewers, for this project alone")
	return cmd
}

func (r *review) run() error {
	if err := r.prepare(); err != nil {
		return err
	}
	done, findings := contract.Check(r.loaded.Lock, r.loaded.Whole, r.settings.Reviewers, r.oldest)
	lock, _ := contract.ParseLock(r.loaded.Lock) // Check has reported any error
	if findings == nil && lock.IsCurrent() && slices.Equal(lock.Tests, r.tests) && (!r.trust || r.isTrusted(r.key)) {
		r.say("Nothing has changed since %s signed review %d.", done.Reviewer, done.Serial)
		return nil
	}
	serial := max(r.showChanges(), r.oldest, r.newest) + 1
	if err := r.ask(serial); err != nil {
		return err
	}
	if err := r.sign(serial); err != nil {
		return err
	}
	r.say("Signed %s: review %d, with the key %s. Commit it with the contract.", contract.LockFile, serial, r.key)
	return r.enrol(serial)
}

func (r *review) prepare() (err error) {
	if r.home, err = home.Find(); err != nil {
		return err
	}
	if r.settings, err = r.home.Settings(); err != nil {
		return err
	}
	if r.newest, err = r.home.Serial(r.loaded.Project.Name); err != nil {
		return err
	}
	// Outside a repository there is no history to excuse an older lock, and the answer is the newest.
	r.oldest, _ = commit.OldestSerial(r.cmd.Context(), r.home, r.settings, r.loaded, commit.Lineage{Repository: r.loaded.Root, Commit: "HEAD"})
	if r.tests, err = r.loaded.Tests(r.cmd.Context()); err != nil {
		return err
	}
	if r.keyFile != "" {
		r.key, err = reviewkey.Open(r.keyFile)
		return err
	}
	if keys := reviewkey.Find(r.cmd.Context(), r.ownKeyFile()); len(keys) > 0 {
		r.key = keys[max(slices.IndexFunc(keys, r.isTrusted), 0)]
	}
	return nil
}

func (r *review) ownKeyFile() string { return r.home.Path("review.key") }

func (r *review) isTrusted(key reviewkey.Key) bool {
	if key.Public == nil {
		return false
	}
	_, trusted := contract.Trusted(r.settings.Reviewers, key.Public, r.loaded.Project.Name)
	return trusted
}

func (r *review) ask(serial int) error {
	if r.yes {
		return nil
	}
	in, isFile := r.cmd.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(in.Fd())) {
		return errors.New("nothing was signed, since there is no terminal to ask on; read the changes, then run again with --yes")
	}
	fmt.Fprintf(r.cmd.ErrOrStderr(), "Sign this contract as review %d? [y/N] ", serial)
	answer, _ := bufio.NewReader(in).ReadString('\n') // no answer is a no
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return exitError{code: exitRefused, cause: errors.New("nothing was signed")}
	}
	return nil
}

func (r *review) sign(serial int) error {
	body, err := r.loaded.Whole.Body(serial, r.tests...)
	if err != nil {
		return err
	}
	if r.key.Public == nil {
		if r.key, err = reviewkey.Make(r.ownKeyFile()); err != nil {
			return err
		}
		r.say("Found no SSH key, so made one in %s.", r.key.File)
	}
	signature, err := r.key.Sign(r.cmd.Context(), body, r.cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	text := append(body, signature...)
	lock, err := contract.ParseLock(text)
	if err != nil {
		return fmt.Errorf("the new lock would not count: %w; sign with an ed25519, ECDSA or RSA key", err)
	}
	r.key.Public = lock.Signer // a stale .pub file must not get the wrong key trusted
	return disk.Publish(filepath.Join(r.loaded.Root, contract.LockFile), text)
}

// enrol makes this installation trust the key and accept the review, if the operator's settings allow that.
func (r *review) enrol(serial int) error {
	name, reviewer := r.loaded.Project.Name, contract.Reviewer{Name: "reviewer", Key: r.key.Line()}
	if current, err := user.Current(); err == nil {
		reviewer.Name = current.Username
	}
	var reach string
	switch {
	case r.isTrusted(r.key):
		return r.home.RaiseSerial(name, serial)
	case r.trust:
		reviewer.Projects, reach = []string{name}, "for "+name+" alone"
	case len(r.settings.Reviewers) == 0:
		reach = "for every project, since there was no reviewer yet"
	default:
		r.say("Runs here will refuse this lock, because %s does not trust the key for %s.", r.home.SettingsPath(), name)
		r.say("Run again with --trust, or have the operator add this under reviewers:")
		r.say("  - {name: %q, key: %q}", reviewer.Name, reviewer.Key)
		return nil
	}
	if err := r.home.Trust(reviewer); err != nil {
		return err
	}
	r.say("Added %s to the reviewers in %s, %s.", reviewer.Name, r.home.SettingsPath(), reach)
	return r.home.RaiseSerial(name, serial)
}
