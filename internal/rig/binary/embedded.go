//go:build embedrig

package binary

import "embed"

// Behind a tag, so that a plain build never picks up what an earlier `make` left here.
//
//go:embed embedded
var rigs embed.FS

func embedded(name string) (File, error) {
	file, err := rigs.Open("embedded/" + name)
	if err != nil {
		return nil, err
	}
	return file.(File), nil // package embed promises this of its files
}
