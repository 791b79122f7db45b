package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/output/report"
	"github.com/shakedown/shakedown/scenarios"
)

// validation is what validate prints with --json.
type validation struct {
	Valid     bool               `json:"valid"`
	Project   string             `json:"project,omitempty"`
	Contract  string             `json:"contract,omitempty"`
	Scenarios []string           `json:"scenarios,omitempty"`
	Problems  scenarios.Problems `json:"problems,omitempty"`
}

func validateCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "validate [REPO]",
		Short: "Check the project file, the scenarios and the manifests, with no cluster",
		Long: `Validate checks the working tree's project file, scenarios and manifests, each alone and against
the others. It lists every problem with its file, line, cause and remedy, and then exits 2.`,
		Example: "  shakedown validate\n  shakedown validate ../shop --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			loaded, err := project.Load(cmd.Context(), projectRoot(args))
			if err == nil {
				err = lintHere(loaded)
			}
			problems, invalid := errors.AsType[scenarios.Problems](err)
			switch {
			case asJSON && invalid:
				return errors.Join(printJSON(cmd.OutOrStdout(), validation{Problems: problems}), exitError{code: exitUsage})
			case err != nil:
				return explainLoad(cmd, err)
			case asJSON:
				result := validation{Valid: true, Project: loaded.Project.Name, Contract: loaded.Contract.Digest()}
				for _, scenario := range loaded.Scenarios {
					result.Scenarios = append(result.Scenarios, scenario.Name)
				}
				return printJSON(cmd.OutOrStdout(), result)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %s, %s\ncontract %s\n", loaded.Project.Name,
				report.Plural(len(loaded.Scenarios), "scenario"), report.Plural(len(loaded.Objects), "object"), loaded.Contract.Digest())
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

// lintHere holds a project to this machine's level of Pod Security.
func lintHere(loaded *project.Loaded) error {
	h, err := home.Find()
	if err != nil {
		return err
	}
	settings, err := h.Settings()
	if err != nil {
		return err
	}
	return loaded.Lint(settings.PodSecurity)
}

// projectRoot takes the optional REPO argument, which may also name the project file.
func projectRoot(args []string) string {
	switch {
	case len(args) == 0:
		return "."
	case filepath.Base(args[0]) == scenarios.ProjectFile:
		return filepath.Dir(args[0])
	}
	return args[0]
}

// explainLoad prints each problem as file:line: message with no prefix, so that editors can jump to it.
func explainLoad(cmd *cobra.Command, err error) error {
	problems, invalid := errors.AsType[scenarios.Problems](err)
	if !invalid {
		return undecided(err)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), problems)
	return errors.New(report.Plural(len(problems), "problem"))
}
