package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/run/store"
)

// registerCompletions sets up shell completion for each command's argument, based on its usage line.
func registerCompletions(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		switch _, takes, _ := strings.Cut(cmd.Use, " "); {
		case takes == "":
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		case strings.HasPrefix(takes, "[RUN]"):
			cmd.ValidArgsFunction = completeRuns
		case strings.HasPrefix(takes, "[REPO]"):
			cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
			if cmd.Flag("scenario") != nil {
				_ = cmd.RegisterFlagCompletionFunc("scenario", completeScenarios)
			}
		}
	}
}

func completeRuns(_ *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if h, err := home.Find(); err == nil && len(args) == 0 {
		runs, _ := (&store.Store{Home: h}).Runs()
		for _, run := range runs {
			ids = append(ids, run.Run)
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func completeScenarios(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if loaded, err := project.Load(cmd.Context(), projectRoot(args)); err == nil {
		for _, scenario := range loaded.Scenarios {
			names = append(names, scenario.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
