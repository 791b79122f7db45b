package pipeline

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/internal/model/redact"
)

func TestALogIsScrubbedAcrossWrites(t *testing.T) {
	log := &logWriter{path: filepath.Join(t.TempDir(), "ci.log"), secrets: redact.Secrets{}.With("ab\ncd\nef")}
	for _, b := range []byte("key: |\n  ab\n  cd\n  ef\n\x1b[1mdone\u202e") {
		_, _ = log.Write([]byte{b})
	}
	log.flush()
	if got, err := os.ReadFile(log.path); string(got) != "key: |\n  [secret]\ndone\\u202e\n" {
		t.Errorf("got %q and %v", got, err)
	}
}
