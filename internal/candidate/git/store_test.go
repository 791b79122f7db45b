package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestStoreTakesOnlyFilesFromAHostileClone(t *testing.T) {
	root, ctx := t.TempDir(), t.Context()
	sh := func(script string) string {
		t.Helper()
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = root
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("ROOT", root)
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(root, "gitconfig"))
	base := sh(`git config --global user.name Test; git config --global user.email test@example.com
		git config --global filter.users.clean "touch $ROOT/ran; cat"; git config --global filter.users.smudge "touch $ROOT/ran; cat"
		mkdir private; echo classified > private/key
		git init -q -b main user; cd user; mkdir src; echo 1 > src/key; echo 1 > app; echo 1 > pipe; echo built > .gitignore
		git add .; git commit -qm First; git commit -qm Second --allow-empty; echo mine > app; git rev-parse HEAD`)

	store, clone := Store{Dir: filepath.Join(root, "store")}, filepath.Join(root, "clone")
	_, err := store.Fill(ctx, filepath.Join(root, "user"), base)
	check(err)
	check(store.Clone(ctx, base, clone))
	if got := sh(`cd clone; git remote; git log --format=%s; echo 1 > built`); got != "Second\nFirst" {
		t.Errorf("want history and no remote, got %q", got)
	}
	if commit, err := store.Capture(ctx, clone, base, "fix", "Nothing"); err != nil || commit.ID != "" {
		t.Fatalf("an ignored file gave %v, %v", commit, err)
	}

	check(store.Clone(ctx, base, clone))
	sh(`cd clone; echo 2 > app; echo '* filter=users' > .gitattributes
		rm -r src; ln -s $ROOT/private src; ln -s $ROOT/private/key link
		rm pipe; mkfifo pipe; mkdir blocked; mkfifo blocked/.gitignore
		mkdir borrowed; echo "gitdir: $ROOT/user/.git" > borrowed/.git
		git init -q nested; echo 1 > nested/file
		for repo in . nested; do
			git -C $repo config core.fsmonitor "touch $ROOT/ran"; mkdir -p $repo/.git/hooks
			printf '#!/bin/sh\ntouch %s/ran\n' $ROOT > $repo/.git/hooks/reference-transaction; chmod +x $repo/.git/hooks/*
		done; chmod 0 nested`)
	commit, err := store.Capture(ctx, clone, base, "fix", "Fix")
	check(err)
	_, err = Checkout(ctx, store.Dir, commit.ID, filepath.Join(root, "run"))
	check(err)
	check(store.Deliver(ctx, "fix", filepath.Join(root, "user")))

	if _, err := os.Stat(filepath.Join(root, "ran")); err == nil {
		t.Error("a hook or a filter ran")
	}
	const want = "100644 .gitattributes\n100644 .gitignore\n100644 app\n120000 link\n100644 nested/file\n120000 src"
	if got := sh(`git -C user ls-tree -r fix | awk '{print $1, $4}'`); got != want {
		t.Errorf("want the files\n%s\ngot\n%s", want, got)
	}
	if got := sh(`cd user; git log -p fix | grep -c classified || true; git rev-parse HEAD --is-shallow-repository; cat app`); got != "0\n"+base+"\nfalse\nmine" {
		t.Errorf("want no leak, and the user's repository as it was, got %q", got)
	}
}
