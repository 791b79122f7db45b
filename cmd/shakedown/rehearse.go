package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/experiment/fixture"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/starter"
)

func rehearseCommand() *cobra.Command {
	var o runOptions
	var from string
	cmd := &cobra.Command{
		Use:   "rehearse [REPO]",
		Short: "Run the scenarios on recorded fixtures, with no cluster",
		Long: `Rehearse runs the real workflows, journal, judge and signer against fixtures/NAME.json, in seconds.
It checks the scenarios and the harness. The application does not run, so a rehearsal never qualifies.

With --record, it writes those fixtures from a real run's evidence.`,
		Example: `  shakedown run --draft --out out && shakedown rehearse --record out
  shakedown rehearse
  shakedown rehearse --scenario baseline --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("record") {
				return recordFixtures(cmd, projectRoot(args), from, o.request.Scenarios)
			}
			o.request.Rehearse, o.request.Draft = true, o.request.Commit == ""
			return o.run(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.request.Commit, "commit", "", "the `revision` to rehearse (default: the working tree)")
	flags.StringArrayVar(&o.request.Scenarios, "scenario", nil, "only this scenario; may be repeated")
	flags.StringVar(&from, "record", "", "write fixtures from this `evidence`: a run's --out directory, or the file in it")
	o.flags(cmd)
	for _, name := range []string{"commit", "out", "json"} {
		cmd.MarkFlagsMutuallyExclusive("record", name)
	}
	return cmd
}

// checkRehearsal audits a rehearsal's evidence, and prints what was checked besides the scenarios.
func checkRehearsal(cmd *cobra.Command, s *starter.Starter, result api.Result) error {
	signed, err := s.Evidence(cmd.Context(), result)
	if err != nil {
		return err
	}
	key, err := evidence.ParsePublicKey(signed.PublicKey)
	if err != nil {
		return err
	}
	checked, err := fixture.Audit(signed.Envelope, key)
	for _, line := range checked {
		fmt.Fprintln(cmd.ErrOrStderr(), "checked", line)
	}
	return err
}

// recordFixtures writes what it can, and lists what it cannot.
func recordFixtures(cmd *cobra.Command, root, from string, chosen []string) error {
	loaded, err := project.Load(cmd.Context(), root)
	if err != nil {
		return explainLoad(cmd, err)
	}
	run, err := realRun(from, loaded.Project.Name)
	if err != nil {
		return fmt.Errorf("--record: %w", err)
	}
	if len(chosen) == 0 {
		for _, s := range run.Scenarios {
			chosen = append(chosen, s.Rules.Name)
		}
	}
	if len(chosen) == 0 {
		return fmt.Errorf("--record: run %s has no scenarios", run.ID)
	}
	var problems []error
	for _, name := range chosen {
		if err := recordFixture(loaded, run, name); err != nil {
			problems = append(problems, fmt.Errorf("%q was not recorded: %w", name, err))
		} else {
			fmt.Fprintln(cmd.OutOrStdout(), filepath.Join(root, fixture.Path(name)))
		}
	}
	return errors.Join(problems...)
}

func recordFixture(loaded *project.Loaded, run evidence.Run, name string) error {
	i := slices.IndexFunc(run.Scenarios, func(s evidence.Scenario) bool { return s.Rules.Name == name })
	if i < 0 {
		return errors.New("the evidence has no such scenario")
	}
	f, err := fixture.Record(run.ID, run.Scenarios[i])
	if err != nil {
		return fmt.Errorf("%w; run it again", err)
	}
	for _, s := range loaded.Scenarios {
		if s.Name != name {
			continue
		}
		if err := f.Fits(judge.RulesFor(loaded.Project, s)); err != nil {
			return fmt.Errorf("%w since that run; run it again", err)
		}
		return f.Save(loaded.Root)
	}
	return errors.New("the project has no such scenario")
}

// realRun opens a real run's evidence with the key beside it, or else with our own. That detects only corruption, which
// is enough because a fixture never qualifies a commit.
func realRun(path, projectName string) (evidence.Run, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, store.EvidenceFile)
	}
	envelope, err := os.ReadFile(path)
	if err != nil {
		return evidence.Run{}, fmt.Errorf("%w; name the --out directory of a run", err)
	}
	key, err := os.ReadFile(filepath.Join(filepath.Dir(path), signerFile))
	if h, homeErr := home.Find(); err != nil && homeErr == nil {
		key, err = os.ReadFile(h.Path("keys", signerFile))
	}
	if err != nil {
		return evidence.Run{}, fmt.Errorf("%w; keep the run's signer.pub beside its evidence", err)
	}
	run, err := store.Signed{Envelope: envelope, PublicKey: key}.Open()
	switch {
	case err != nil:
		return run, err
	case run.Source != evidence.Runtime:
		return run, errors.New("this is a rehearsal's evidence; fixtures come from `shakedown run`")
	case run.Project != projectName:
		return run, fmt.Errorf("the evidence is about project %q, not %q", run.Project, projectName)
	}
	return run, nil
}
