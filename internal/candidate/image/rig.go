package image

import (
	"context"

	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/binary"
)

// Rig makes the image that holds the rig's two programs.
func Rig(ctx context.Context, arch string) (Built, error) {
	helper, err := binary.Binary(ctx, binary.Helper, arch)
	if err != nil {
		return Built{}, err
	}
	server, err := binary.Binary(ctx, binary.Server, arch)
	if err != nil {
		return Built{}, err
	}
	c, err := openCache(string(binary.Helper), arch)
	if err != nil {
		return Built{}, err
	}
	return c.storeBinary(ctx, rig.Entrypoint, helper, layerFile{name: rig.Server[1:], mode: 0o755, content: server})
}
