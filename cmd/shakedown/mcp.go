package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/agent/mcptools"
	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/starter"
)

func mcpCommand() *cobra.Command {
	var base api.Request
	var allowDrafts bool
	cmd := &cobra.Command{
		Use:   "mcp [REPO]",
		Short: "Offer runs to a coding agent, over MCP on stdio",
		Long: `Mcp serves the Model Context Protocol on stdin and stdout, for one repository: by default the current
directory. Its tools list scenarios, start a run, follow it and return its redacted evidence. It offers no
review, no logs and no access to a cluster. Every result says whether it qualifies.`,
		Example: "  shakedown mcp ~/src/courier",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkProvider(base.Provider); err != nil {
				return err
			} else if base.Parallel < 0 {
				return errors.New("--parallel must be at least 1")
			}
			machine, err := thisMachine(cmd)
			if err != nil {
				return err
			}
			base.Repository = projectRoot(args)
			repository, err := starter.Bind(cmd.Context(), machine.Store, machine.Progress, machine.Clusters.Equip, base)
			if err != nil {
				return err
			}
			defer repository.Close()
			transport := &mcp.IOTransport{Reader: io.NopCloser(cmd.InOrStdin()), Writer: unclosed{cmd.OutOrStdout()}}
			// Anything that a library prints goes to stderr, so that stdout carries only the protocol.
			defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
			os.Stdout = os.Stderr
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return traced(cmd, "", func() error {
				err := mcptools.NewServer(repository, version(), allowDrafts).Run(ctx, transport)
				if errors.Is(err, context.Canceled) || errors.Is(err, io.EOF) {
					return nil
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&allowDrafts, "allow-drafts", false, "let the agent try the working tree, with a contract that nobody has reviewed")
	clusterFlags(cmd, &base)
	return cmd
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }
