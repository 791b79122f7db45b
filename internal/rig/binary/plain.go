//go:build !embedrig

package binary

import "io/fs"

func embedded(string) (File, error) { return nil, fs.ErrNotExist }
