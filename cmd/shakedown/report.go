package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/output/report"
)

func reportCommand() *cobra.Command {
	var o output
	var runbooks bool
	cmd := &cobra.Command{
		Use:   "report [RUN]",
		Short: "Render a run's reports from its evidence",
		Long: `Report writes the evidence, report.html, summary.md and junit.xml of a run that this machine
holds, by default the newest. It needs no Temporal.`,
		Example: `  shakedown report --out out
  shakedown report courier-1a2b3c4-5d6e7f --runbook --out docs/runbooks`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			held, err := heldRun(cmd, args)
			if err != nil {
				return err
			}
			signed, err := held.Evidence()
			if errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("run %s has no evidence; `shakedown status %[1]s` shows how far it came", held.Run)
			}
			run, openErr := signed.Open()
			if err := cmp.Or(err, openErr); err != nil {
				return err
			}
			dir := cmp.Or(o.dir, held.Path())
			if runbooks {
				return writeAndList(cmd, dir, report.Runbooks(run))
			}
			files, err := resultFiles(run, signed)
			if err != nil {
				return err
			}
			if err := replaceFiles(cmd, dir, append(foundFiles(run, signed), files...)); err != nil {
				return err
			}
			return o.print(cmd, summarize(run, dir), run)
		},
	}
	o.flags(cmd)
	cmd.Flags().BoolVar(&runbooks, "runbook", false, "draft a runbook for each scenario instead")
	return cmd
}

func writeAndList(cmd *cobra.Command, dir string, files []report.File) error {
	if err := replaceFiles(cmd, dir, files); err != nil {
		return err
	}
	for _, file := range files {
		fmt.Fprintln(cmd.OutOrStdout(), filepath.Join(dir, file.Name))
	}
	return nil
}
