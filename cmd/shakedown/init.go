package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/candidate/render"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/setup/scaffold"
	"github.com/shakedown/shakedown/scenarios"
)

func initCommand() *cobra.Command {
	var manifests, kustomizations, charts, composeFiles, values []string
	cmd := &cobra.Command{
		Use:   "init [REPO]",
		Short: "Write a first shakedown.yaml and scenarios from what the repository holds",
		Long: `Init takes the repository's main manifests, kustomization, chart or Compose file, and pairs its images
with their Dockerfiles. It writes a commented shakedown.yaml, starter scenarios, their JSON Schemas and
the rules to give a coding agent. It overwrites nothing.`,
		Example: "  shakedown init\n  shakedown init ../shop --kustomize k8s/overlays/dev\n  shakedown init --helm chart --values chart/ci/values.yaml",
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
			if len(composeFiles) > 0 {
				sources = append(sources, scenarios.Source{Compose: &scenarios.Compose{Files: composeFiles}})
			}
			result, err := scaffold.Init(cmd.Context(), projectRoot(args), scaffold.Request{Sources: sources, Values: values})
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
			if errors.Is(err, render.ErrUnavailable) {
				return undecided(err)
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&manifests, "manifests", nil, "a `PATH` of plain manifests, relative to REPO")
	cmd.Flags().StringArrayVar(&kustomizations, "kustomize", nil, "a kustomization's `DIR`, relative to REPO")
	cmd.Flags().StringArrayVar(&charts, "helm", nil, "a chart's `DIR`, relative to REPO")
	cmd.Flags().StringArrayVar(&values, "values", nil, "a `FILE` of values for the chart, relative to REPO; may be repeated")
	cmd.Flags().StringArrayVar(&composeFiles, "compose", nil, "a Compose `FILE`, relative to REPO; repeat it to merge several")
	return cmd
}
