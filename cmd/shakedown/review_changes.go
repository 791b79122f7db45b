package main

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/shakedown/shakedown/internal/model/contract"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/output/report"
	"github.com/shakedown/shakedown/internal/setup/reviewkey"
)

// say prints one line with control characters escaped, so that a contract's author cannot redraw the reviewer's screen.
func (r *review) say(format string, args ...any) {
	fmt.Fprintln(r.cmd.OutOrStdout(), redact.Escape(fmt.Sprintf(format, args...)))
}

// showChanges says what there is to review, and returns the serial of the project's present lock.
func (r *review) showChanges() int {
	name := r.loaded.Project.Name
	lock, err := contract.ParseLock(r.loaded.Lock)
	signer := reviewkey.Key{Public: lock.Signer}
	// Only a lock that a reviewer signed can say what was reviewed: a forged one would hide the changes.
	switch {
	case r.loaded.Lock == nil:
		r.say("%s has no lock, so the whole contract is new.", name)
	case err != nil:
		r.say("%s does not count: %v. Read the whole contract.", contract.LockFile, err)
	case lock.Project != name:
		r.say("%s belongs to the project %s. Read the whole contract.", contract.LockFile, lock.Project)
		lock.Serial = 0
	case !r.isTrusted(signer) && (r.key.Public == nil || r.key.Line() != signer.Line()):
		r.say("%s is signed with the key %s, which is not trusted here. Read the whole contract.", contract.LockFile, ssh.FingerprintSHA256(lock.Signer))
	default:
		if lock.Serial < r.oldest {
			r.say("Careful: this lock is review %d, and review %d exists. What changed between them is not shown, and signing undoes it.", lock.Serial, r.oldest)
		}
		r.showDiff(lock)
		return lock.Serial
	}
	r.showWhole()
	return lock.Serial
}

func (r *review) showWhole() {
	r.say("")
	for _, scenario := range r.loaded.Scenarios {
		var kinds []string
		for _, in := range scenario.Injections() {
			kinds = append(kinds, string(in.Fault.Kind))
		}
		fault := cmp.Or(strings.Join(kinds, ", "), "no fault")
		r.say("  %s (%s): %s", scenario.Name, fault, strings.Join(strings.Fields(scenario.Hypothesis), " "))
	}
	r.say("")
	covered := append([]string{"shakedown.yaml", "these scenarios"}, r.loaded.Project.Protected...)
	r.say("The contract is %s, and the workloads' containers, commands, images, replicas, resources, probes and grace periods.", strings.Join(covered, ", "))
}

func (r *review) showDiff(lock contract.Lock) {
	if !lock.IsCurrent() {
		r.say("Review %d did not cover what each container runs, or the files that shadow protected ones. They appear below as added.", lock.Serial)
	}
	changes := contract.Diff(lock.Terms, r.loaded.Whole)
	for _, test := range contract.Vanished(lock.Tests, r.tests) {
		changes = append(changes, contract.Change{Key: "test " + test, Words: "is gone from the source", Effect: contract.Weaker})
	}
	if len(changes) == 0 {
		r.say("No term has changed since review %d. The source has %s.", lock.Serial, report.Plural(len(r.tests), "test"))
		return
	}
	r.say("Changes since review %d:", lock.Serial)
	r.say("")
	marks := map[contract.Effect]string{contract.Weaker: "WEAKER", contract.Unclear: "check", contract.Stricter: "stricter"}
	count := map[contract.Effect]int{}
	for _, change := range changes {
		count[change.Effect]++
		r.say("  %-8s  %s: %s", marks[change.Effect], change.Key, change.Words)
		for _, detail := range change.Details {
			r.say("              %s", detail)
		}
	}
	r.say("")
	r.say("%s: %d weaker, %d for you to judge, %d stricter.", report.Plural(len(changes), "change"), count[contract.Weaker], count[contract.Unclear], count[contract.Stricter])
}
