// Command peer is both ends of the connections on which the rig is tried. With no arguments it serves. Otherwise it
// makes one kind of call to a host, and prints what it saw.
package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// The ports that a peer serves. It leaves port 9 closed.
const (
	scripted = ":7000"
	silent   = ":7001"
	plain    = ":8080"
	secure   = ":8443"
)

func main() {
	if len(os.Args) == 1 {
		serve()
	}
	defer func() {
		if err, failed := recover().(error); failed {
			fmt.Print(describe(err))
			os.Exit(1)
		}
	}()
	fmt.Print(calls[os.Args[1]](os.Args[2]))
}

// describe leaves out the addresses, which differ between namespaces.
func describe(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	} else if os.IsTimeout(err) {
		return "timeout"
	}
	return fmt.Sprint(err)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
