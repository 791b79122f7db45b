//go:build !linux

package inside

import (
	"errors"

	"github.com/shakedown/shakedown/internal/rig"
)

// Peers needs Linux.
func Peers() (rig.Peers, error) { return nil, errors.New("listing a pod's peers needs Linux") }
