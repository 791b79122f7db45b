package project

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// readDiff puts the text of a control's source in it, and checks that it applies. The file joins the contract as a protected one does.
func (l *loader) readDiff(ctx context.Context, file *source, control *scenarios.Control) {
	if control == nil || control.Source == "" {
		return
	}
	at := strictyaml.At("control", "source")
	raw, err := l.files.Read(control.Source, strictyaml.MaxSize)
	if err == nil {
		_, err = l.protect(path.Clean(control.Source))
	}
	if err != nil {
		file.fail(at, err)
		return
	}
	text, problems := strictyaml.Text(control.Source, raw)
	l.problems, control.Diff = append(l.problems, problems...), string(text)+"\n"
	if !slices.ContainsFunc(slices.Collect(maps.Values(l.Project.Images)), func(image scenarios.Image) bool { return image.Ref == "" }) {
		file.report(at, "no image is built from this repository, so the control would be the same build; weaken it with env or patches")
	} else if err := git.Applies(ctx, l.Root, control.Diff); err != nil && problems == nil {
		file.report(at, "%s does not apply (%v); weaken the source, and write it again with `git diff --relative`", control.Source, err)
	}
}
