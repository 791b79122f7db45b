package workflows_test

import (
	"strings"
	"testing"

	"github.com/shakedown/shakedown/internal/api"
)

func TestPushesShareAnIdentityOnlyForTheSameCommitAndDirectory(t *testing.T) {
	id := func(last, dir string) string {
		return api.PushInput{Request: api.Request{GitHub: "acme/all", Branch: "main", Commit: strings.Repeat("a", 39) + last, Dir: dir}}.WorkflowID()
	}
	if id("a", "") == id("b", "") || id("a", "shop") == id("a", "till") || id("a", "") != id("a", ".") {
		t.Errorf("got %s and %s", id("a", "."), id("a", "shop"))
	}
}
