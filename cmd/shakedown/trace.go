package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/internal/output/telemetry"
	"github.com/shakedown/shakedown/internal/output/transcript"
	"github.com/shakedown/shakedown/internal/run/store"
	"github.com/shakedown/shakedown/internal/setup/scaffold"
)

func traceCommand() *cobra.Command {
	var only []string
	var asJSON, export, links bool
	cmd := &cobra.Command{
		Use:   "trace [RUN]",
		Short: "Read what a run's pods said to each other",
		Long: `Trace prints each experiment's exchanges in order of time, with its steps and faults. Exchanges that
repeat are folded into one line; --json has them all. The record holds the application's own words, so
it stays on the machine that did the run. The default is its newest run.`,
		Example: `  shakedown trace --only worker-crashed
  OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 shakedown trace courier-1a2b3c4-5d6e7f --otlp`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := wholeRun(cmd, args)
			if err != nil {
				return err
			}
			traces, err := readTraces(run, only)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd.OutOrStdout(), struct {
					Run         string  `json:"run"`
					Experiments []trace `json:"experiments"`
				}{run.Run, traces})
			case links:
				return printLinks(cmd, traces)
			case export:
				return exportTraces(cmd, run.Run, traces)
			}
			for _, t := range traces {
				fmt.Fprintf(cmd.OutOrStdout(), "==> %s <==\n%s\n", t.Name, transcript.Of(t.Record))
			}
			return nil
		},
	}
	cmd.Flags().StringArrayVar(&only, "only", nil, "take only this experiment; may be repeated")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole record as JSON")
	cmd.Flags().BoolVar(&export, "otlp", false, "send it as spans to the collector that the OTEL_* variables name")
	cmd.Flags().BoolVar(&links, "links", false, "print the connections that were used, as links for the project file")
	cmd.MarkFlagsMutuallyExclusive("json", "otlp", "links")
	return cmd
}

// A trace is one experiment's record.
type trace struct {
	Name string `json:"name"`
	traffic.Record
}

func readTraces(run *store.Run, only []string) (traces []trace, _ error) {
	names, err := run.Traced()
	if err != nil {
		return nil, undecided(err)
	} else if len(names) == 0 {
		return nil, fmt.Errorf("run %s has no record of traffic, since no experiment of it has ended on a cluster; try `shakedown logs %[1]s`", run.Run)
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("run %s has no record %q; it has: %s", run.Run, name, strings.Join(names, ", "))
		}
	}
	for _, name := range names {
		if len(only) > 0 && !slices.Contains(only, name) {
			continue
		}
		record, err := run.Traffic(name).Require()
		if err != nil {
			return nil, undecided(err)
		}
		record.Glossary = nil
		traces = append(traces, trace{name, record})
	}
	return traces, nil
}

func printLinks(cmd *cobra.Command, traces []trace) error {
	var all []traffic.Exchange
	for _, t := range traces {
		all = append(all, t.Exchanges...)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), scaffold.Links(all))
	return err
}

func exportTraces(cmd *cobra.Command, run string, traces []trace) error {
	for _, t := range traces {
		id, err := telemetry.ExportTraffic(cmd.Context(), run, t.Name, t.Record)
		if errors.Is(err, telemetry.ErrNoCollector) {
			return err
		} else if err != nil {
			return undecided(err)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s: trace %s\n", t.Name, id)
	}
	return nil
}
