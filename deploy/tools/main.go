// Command tools prints the path of each program it is given, and fetches those that are missing.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/shakedown/shakedown/internal/host/programs"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: tools NAME...\nnames:", strings.Join(programs.Names(), " "))
		os.Exit(2)
	}
	for _, name := range os.Args[1:] {
		path, err := programs.Path(context.Background(), name, os.Stderr)
		if err != nil {
			fmt.Fprintln(os.Stderr, "tools:", err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}
