//go:build !linux

package inside

import (
	"errors"
	"os"

	"github.com/shakedown/shakedown/internal/rig"
)

var errNotLinux = errors.New("a ballast needs Linux")

func memoryFile() (*os.File, error)         { return nil, errNotLinux }
func allocate(*os.File, int64, int64) error { return errNotLinux }
func unmapProgram()                         {}

// Peers needs Linux.
func Peers() (rig.Peers, error) { return nil, errors.New("listing a pod's peers needs Linux") }
