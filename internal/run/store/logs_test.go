package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shakedown/shakedown/internal/model/redact"
)

func TestALogIsScrubbedAcrossWrites(t *testing.T) {
	log := &LogStream{File: LogFile{Path: filepath.Join(t.TempDir(), "ci.log"), Secrets: redact.Secrets{}.With("ab\ncd\nef")}}
	for _, b := range []byte("key: |\n  ab\n  cd\n  ef\n\x1b[1mdone\u202e") {
		_, _ = log.Write([]byte{b})
	}
	log.Flush()
	if got, err := os.ReadFile(log.File.Path); string(got) != "key: |\n  [secret]\ndone\\u202e\n" {
		t.Errorf("got %q and %v", got, err)
	}
}
