package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/candidate/git"
	"github.com/shakedown/shakedown/internal/candidate/project"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// Identify completes a request with the project and the contract that its commit holds.
func Identify(ctx context.Context, request api.Request) (api.Request, error) {
	dir, err := os.MkdirTemp("", "shakedown-push-")
	if err != nil {
		return request, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if _, err := git.Checkout(ctx, request.Repository, request.Commit, dir); err != nil {
		return request, err
	}
	if err := git.RefuseSubmodules(ctx, dir); err != nil {
		return request, err
	}
	loaded, err := project.Load(ctx, filepath.Join(dir, request.Dir))
	if _, invalid := errors.AsType[scenarios.Problems](err); invalid {
		return request, verdict.Found(verdict.ContractInvalid, "the commit's contract is missing or invalid; run shakedown validate")
	} else if err != nil {
		return request, err
	}
	request.Project, request.Contract = loaded.Project.Name, loaded.Contract.Digest()
	return request, nil
}
