package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/host/disk"
	"github.com/shakedown/shakedown/internal/host/home"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/output/report"
	"github.com/shakedown/shakedown/internal/run/store"
)

const signerFile = "signer.pub"

// prepare clears an earlier run's files from --out, so that a release pipeline cannot mistake them for this run's. Call
// it before anything that can refuse the run.
func (o *output) prepare(cmd *cobra.Command, subdirectories ...string) error {
	if o.dir == "" {
		return nil
	}
	var names []string
	for _, dir := range append(subdirectories, ".") {
		for _, name := range []string{store.EvidenceFile, signerFile, "report.html", "summary.md", "junit.xml"} {
			names = append(names, filepath.Join(dir, name))
		}
	}
	err := os.MkdirAll(o.dir, 0o755)
	if err == nil {
		err = moveAway(cmd, o.dir, names)
	}
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// prepareAttempts also clears the attempts of an earlier fix loop.
func (o *output) prepareAttempts(cmd *cobra.Command) error {
	earlier, _ := fs.Glob(os.DirFS(o.dir), "attempt-*/*/"+store.EvidenceFile)
	for i, file := range earlier {
		earlier[i] = filepath.Dir(file)
	}
	return o.prepare(cmd, earlier...)
}

// moveAway moves files from a directory into SHAKEDOWN_HOME. They are not deleted, since they may be the only copies.
func moveAway(cmd *cobra.Command, dir string, names []string) error {
	var found []report.File
	digest := sha256.New()
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if name == store.EvidenceFile && store.IsRunDir(dir) {
			return fmt.Errorf("%s is a run's own directory, which must keep its evidence; name another", dir)
		}
		found = append(found, report.File{Name: name, Content: content})
		fmt.Fprintf(digest, "%s %d %s", name, len(content), content)
	}
	if len(found) == 0 {
		return nil
	}
	label := fmt.Sprintf("%.6x", digest.Sum(nil))
	h, err := home.Find()
	for _, file := range found {
		if err == nil {
			err = disk.Write(h.Path("replaced", label, file.Name), file.Content)
		}
	}
	if err != nil {
		// A release pipeline must still not find the files. Renaming them works even on a full disk.
		errs := []error{fmt.Errorf("keep the earlier files: %w; they stay in %s, with .%s added to their names", err, dir, label)}
		for _, file := range found {
			errs = append(errs, os.Rename(filepath.Join(dir, file.Name), filepath.Join(dir, file.Name+"."+label)))
		}
		return errors.Join(errs...)
	}
	for _, file := range found {
		if err := os.Remove(filepath.Join(dir, file.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Moved the earlier files in %s to %s\n", dir, h.Path("replaced", label))
	return nil
}

// writeReports verifies the evidence, and writes it and its reports to dir.
func writeReports(dir string, signed store.Signed) (evidence.Run, error) {
	run, err := signed.Open()
	if err != nil {
		return run, err
	}
	files, err := resultFiles(run, signed)
	if err != nil {
		return run, err
	}
	return run, writeFiles(dir, files)
}

// resultFiles lists the evidence last, so that the other files exist by the time that it does.
func resultFiles(run evidence.Run, signed store.Signed) ([]report.File, error) {
	files, err := report.Files(run)
	return append(files, report.File{Name: signerFile, Content: signed.PublicKey}, report.File{Name: store.EvidenceFile, Content: signed.Envelope}), err
}

// foundFiles lists the scenarios of a search's findings. One that is not as the evidence says is left out.
func foundFiles(run evidence.Run, signed store.Signed) (files []report.File) {
	for _, f := range cmp.Or(run.Search, new(evidence.Search)).Findings {
		name := f.Scenario.Rules.Name
		if text := signed.Found[name]; filepath.IsLocal(name) && fmt.Sprintf("%x", sha256.Sum256(text)) == f.SHA256 {
			files = append(files, report.File{Name: store.FoundPath(name), Content: text})
		}
	}
	return files
}

// replaceFiles is writeFiles for a directory that was not prepared, and may hold another run's files or edited ones.
func replaceFiles(cmd *cobra.Command, dir string, files []report.File) error {
	var names []string
	for _, file := range changed(dir, files) {
		names = append(names, file.Name)
	}
	if err := moveAway(cmd, dir, names); err != nil {
		return err
	}
	return writeFiles(dir, files)
}

func writeFiles(dir string, files []report.File) error {
	for _, file := range changed(dir, files) {
		if err := disk.Publish(filepath.Join(dir, file.Name), file.Content); err != nil {
			return err
		}
	}
	return nil
}

// changed returns the files that the directory does not already hold with the same content.
func changed(dir string, files []report.File) []report.File {
	return slices.DeleteFunc(slices.Clone(files), func(file report.File) bool {
		old, err := os.ReadFile(filepath.Join(dir, file.Name))
		return err == nil && bytes.Equal(old, file.Content)
	})
}
