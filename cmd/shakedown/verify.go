package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/judge"
	"github.com/shakedown/shakedown/internal/model/redact"
)

func verifyCommand() *cobra.Command {
	var keyPath string
	var demands judge.Demands
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify EVIDENCE --key PUB",
		Short: "Exit 0 only for evidence that qualifies",
		Long: `Verify checks the evidence's signature and subjects, and judges the recorded observations again.
It exits 0 only if the evidence qualifies, and 1 otherwise. Run it before you release a commit.

Keep your own copy of the signer's key: the one beside the evidence proves nothing by itself.`,
		Example: `  shakedown verify out/evidence.dsse.json --key signer.pub --commit "$(git rev-parse HEAD)"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// An unset variable in a script must not silently turn a requirement off.
			if cmd.Flags().Changed("commit") && !commitID.MatchString(demands.Commit) {
				return fmt.Errorf("--commit takes at least 7 hexadecimal digits, not %q", demands.Commit)
			}
			for name, remedy := range map[string]string{"isolation": "bubblewrap or docker", "project": "the project's name", "dir": ". for the repository's root"} {
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return fmt.Errorf("--%s is empty; write %s", name, remedy)
				}
			}
			v, err := verify(args[0], keyPath, demands)
			if err != nil {
				return err
			}
			return v.print(cmd, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&keyPath, "key", "", "the signer's public key, a PEM `file`")
	flags.StringVar(&demands.Commit, "commit", "", "require that the evidence is about this commit")
	flags.StringVar(&demands.Project, "project", "", "require that the evidence is about the project with this `name`")
	flags.StringVar(&demands.Dir, "dir", "", "require that the project lies in this `directory` of its repository; . is the root")
	flags.StringVar(&demands.Isolation, "isolation", "", "require that the candidate's commands ran under this isolation: bubblewrap or docker")
	flags.BoolVar(&demands.AcceptEarlierFailure, "accept-earlier-failure", false, "accept a pass that follows a failure of the same tree or build, under the same contract")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	_ = cmd.MarkFlagRequired("key")
	return cmd
}

var commitID = regexp.MustCompile(`^[0-9a-fA-F]{7,64}$`)

type verification struct {
	Qualifies  bool     `json:"qualifies"`
	Objections []string `json:"objections"`
	Run        string   `json:"run,omitempty"`
	Project    string   `json:"project,omitempty"`
	Dir        string   `json:"dir,omitempty"`
	Commit     string   `json:"commit,omitempty"`
	Reviewer   string   `json:"reviewer,omitempty"`
	// EvidenceVersion is 0 where the evidence did not open.
	EvidenceVersion int    `json:"evidence_version,omitempty"`
	JudgedBy        string `json:"judged_by,omitempty"`
	// Note says that the evidence was held to older rules than today's.
	Note string `json:"note,omitempty"`
}

func verify(evidencePath, keyPath string, demands judge.Demands) (verification, error) {
	data, dataErr := os.ReadFile(evidencePath)
	text, keyErr := os.ReadFile(keyPath)
	if err := errors.Join(dataErr, keyErr); err != nil {
		return verification{}, err
	}
	key, err := evidence.ParsePublicKey(text)
	if err != nil {
		return verification{}, fmt.Errorf("%s: %w, such as the signer.pub that a run writes", keyPath, err)
	}
	run, rejection := evidence.Open(data, key)
	objections := []string{}
	if rejection != nil {
		objections = append(objections, rejection.Error())
	} else {
		objections = append(objections, judge.Objections(run, demands)...)
	}
	v := verification{
		Qualifies: len(objections) == 0, Objections: objections, EvidenceVersion: run.Version, JudgedBy: run.JudgedBy,
		Run: run.ID, Project: run.Project, Dir: run.Dir, Commit: run.Commit, Reviewer: run.Contract.Reviewer,
	}
	if rejection == nil && run.Version < evidence.Version {
		v.Note = fmt.Sprintf("This evidence has version %d, and was judged under the older rules that it recorded. Today's are stricter: run the commit again to apply them.", run.Version)
	}
	return v, nil
}

func (v verification) print(cmd *cobra.Command, asJSON bool) (err error) {
	out := cmd.OutOrStdout()
	switch {
	case asJSON:
		err = printJSON(out, v)
	case v.Qualifies:
		fmt.Fprintf(out, "qualifies: %s at %s, run %s, contract reviewed by %s\n", v.Project, v.Commit, v.Run, redact.Line(v.Reviewer))
	default:
		fmt.Fprintln(out, "does not qualify:")
		for _, objection := range v.Objections {
			fmt.Fprintln(out, " ", redact.Line(objection))
		}
	}
	if !asJSON && v.EvidenceVersion > 0 {
		fmt.Fprintln(out, cmp.Or(v.Note, "Judged by Shakedown "+redact.Line(v.JudgedBy)+"."))
	}
	if !v.Qualifies {
		return exitError{code: exitFailed, cause: err}
	}
	return err
}
