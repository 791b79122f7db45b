package daemon

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"regexp"
	"sync"
)

// BuildID identifies this program's executable. Copies of one build share it, and different builds never do.
var BuildID = sync.OnceValues(func() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return buildIDOf(self)
})

// goBuildID matches the ID that Go's linker puts near the start of an executable. It ends in a hash of the content.
var goBuildID = regexp.MustCompile(`[\w-]{20}(/[\w-]{20}){3}`)

// buildIDOf hashes the whole file only if it has no Go build ID, because every command calls it.
func buildIDOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	head, err := io.ReadAll(io.LimitReader(file, 32<<10))
	hash := sha256.New()
	hash.Write(head)
	if err == nil && !goBuildID.Match(head) {
		_, err = io.Copy(hash, file)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}
