package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/redact"
	"github.com/shakedown/shakedown/internal/output/progress"
	"github.com/shakedown/shakedown/internal/setup/doctor"
	"github.com/shakedown/shakedown/starter"
)

func doctorCommand() *cobra.Command {
	var request doctor.Request
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say how to fix what is missing",
		Long: `Doctor says which provider a run would use and why, and gives the remedy for each thing that is
missing. It fetches nothing and changes nothing. It exits 1 if it finds a problem that would stop
a run. Warnings do not change the exit code.`,
		Example: "  shakedown doctor\n  shakedown doctor --provider k3d --json\n  shakedown doctor --notify",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := checkProvider(request.Provider); err != nil {
				return err
			}
			if request.Home, err = home.Find(); err != nil {
				return err
			}
			if _, shared, err := starter.Configured(); shared || err != nil {
				request.Temporal = trySharedTemporal
			}
			report := doctor.Examine(cmd.Context(), request)
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), report)
			} else {
				printChecks(cmd.OutOrStdout(), report)
			}
			if err == nil && !report.Ready {
				return exitError{code: exitFailed}
			}
			return err
		},
	}
	providerFlag(cmd, &request.Provider)
	cmd.Flags().BoolVar(&request.Notify, "notify", false, "send a test message to the Telegram chat")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	return cmd
}

func trySharedTemporal(ctx context.Context) (string, error) {
	options, _, err := starter.Configured()
	if err != nil {
		return "", err
	}
	temporal, err := starter.Dial(ctx, options, slog.New(slog.DiscardHandler))
	if err != nil {
		return "", err
	}
	defer temporal.Close()
	name := fmt.Sprintf("namespace %s at %s", options.Namespace, options.HostPort)
	if _, err := temporal.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace}); err != nil {
		return "", fmt.Errorf("look up %s: %w", name, err)
	}
	return name, nil
}

func printChecks(out io.Writer, report doctor.Report) {
	marks := map[doctor.State]string{doctor.OK: progress.Mark("passed"), doctor.Warning: "!", doctor.Problem: progress.Mark("failed")}
	for _, check := range report.Checks {
		fmt.Fprintf(out, "%s %-10s %s\n", marks[check.State], check.Name, redact.Escape(check.Detail))
		if check.Remedy != "" {
			fmt.Fprintf(out, "  %-10s → %s\n", "", redact.Escape(check.Remedy))
		}
	}
	if report.Ready {
		fmt.Fprintln(out, "\nThis machine is ready.")
	} else {
		fmt.Fprintln(out, "\nThis machine is not ready: mend each ✗.")
	}
}
