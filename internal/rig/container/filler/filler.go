//go:build linux

// Package filler is the process that allocates a ballast's pages. It has a package of its own to stay small.
package filler

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// ballast is the first descriptor after the standard ones.
const ballast = 3

// Run grows the ballast to each size that it reads, and answers each with one byte.
func Run() error {
	for {
		var size int64
		if _, err := fmt.Scanln(&size); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := allocate(size); err != nil {
			return err
		}
		if _, err := os.Stdout.WriteString("\n"); err != nil {
			return err
		}
	}
}

func allocate(size int64) error {
	var stat unix.Stat_t
	if err := unix.Fstat(ballast, &stat); err != nil || size <= stat.Size {
		return err
	}
	for {
		if err := unix.Fallocate(ballast, 0, stat.Size, size-stat.Size); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
