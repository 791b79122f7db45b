package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/setup/scaffold"
	"github.com/shakedown/shakedown/scenarios"
)

func initCommand() *cobra.Command {
	var manifests, kustomizations, charts []string
	cmd := &cobra.Command{
		Use:   "init [REPO]",
		Short: "Write a first shakedown.yaml and scenarios from the repository's manifests",
		Long: `Init reads the repository's manifests, kustomization or chart, and writes a commented shakedown.yaml,
starter scenarios, their JSON Schemas and the rules to give a coding agent. It overwrites nothing.`,
		Example: "  shakedown init\n  shakedown init ../shop --kustomize k8s/overlays/dev",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var sources []scenarios.Source
			for _, name := range manifests {
				sources = append(sources, scenarios.Source{Manifests: name})
			}
			for _, name := range kustomizations {
				sources = append(sources, scenarios.Source{Kustomize: name})
			}
			for _, name := range charts {
				sources = append(sources, scenarios.Source{Helm: &scenarios.Helm{Chart: name}})
			}
			result, err := scaffold.Init(cmd.Context(), projectRoot(args), sources)
			out := cmd.OutOrStdout()
			for _, line := range result.Found {
				fmt.Fprintln(out, redact.Escape(line))
			}
			for _, name := range result.Written {
				fmt.Fprintln(out, "wrote", name)
			}
			for _, name := range result.Kept {
				fmt.Fprintln(out, "kept ", name)
			}
			if err == nil {
				fmt.Fprintf(out, "\nNext, fill in each TODO, then run `shakedown validate` and `shakedown run --draft`.\n"+
					"Give coding agents the paragraph in %s.\n", scaffold.RulesFile)
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&manifests, "manifests", nil, "a `PATH` of plain manifests, relative to REPO")
	cmd.Flags().StringArrayVar(&kustomizations, "kustomize", nil, "a kustomization's `DIR`, relative to REPO")
	cmd.Flags().StringArrayVar(&charts, "helm", nil, "a chart's `DIR`, relative to REPO")
	return cmd
}
