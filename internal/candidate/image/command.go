package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/candidate/sandbox"
)

const tarballVariable = "SHAKEDOWN_IMAGE_TAR"

func buildCommand(ctx context.Context, r Request, c cache) (Built, error) {
	key := func(inputs string) []string {
		return []string{"command", r.Sandbox.Project(), string(r.Sandbox.Isolation()), r.Dir, r.Image.Command, inputs}
	}
	reusable := len(r.Image.Inputs) > 0
	if reusable {
		inputs, err := r.readInputs("")
		if err != nil {
			return Built{}, err
		}
		if built, ok := c.find(key(inputs)...); ok {
			return built, nil
		}
	}

	work, remove, err := c.workspace()
	if err != nil {
		return Built{}, err
	}
	defer remove()
	command := sandbox.Command{
		Script: r.Image.Command, Checkout: r.Checkout, Dir: r.Dir, Env: []string{"SHAKEDOWN_ARCH=" + r.Arch},
		Outbox: filepath.Join(work, "outbox"), Outputs: map[string]string{tarballVariable: "image.tar"},
	}
	if err := os.Mkdir(command.Outbox, 0o700); err != nil {
		return Built{}, err
	}
	var inputs string
	if reusable {
		// The command sees only its inputs. One that was left off the list then fails the build now,
		// instead of letting a stale image qualify a later commit.
		command.Checkout = filepath.Join(work, "checkout")
		if inputs, err = r.readInputs(command.Checkout); err != nil {
			return Built{}, err
		}
		_, _ = fmt.Fprintf(r.Log, "shakedown: image %s: the command sees only the files listed under inputs\n", r.Repository)
	}
	if err := r.run(ctx, r.Sandbox, "the command", command); err != nil {
		return Built{}, err
	}
	built, err := c.storeArchive(ctx, filepath.Join(command.Outbox, "image.tar"))
	if err != nil || !reusable {
		return built, err
	}
	return built, c.record(built, key(inputs)...)
}
