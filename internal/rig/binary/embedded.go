//go:build embedrig

package binary

import "embed"

// Behind a tag, so that a plain build never picks up what an earlier `make` left here.
//
//go:embed embedded
var rigs embed.FS

func embedded(name string) ([]byte, error) { return rigs.ReadFile("embedded/" + name) }
