//go:build linux

// Command shakedown-rig does the rig's small jobs, each in a process of its own. Shakedown runs it; people do not.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"time"

	"github.com/shakedown/shakedown/internal/candidate/sandbox/guest"
	"github.com/shakedown/shakedown/internal/rig/cni"
	"github.com/shakedown/shakedown/internal/rig/container/filler"
)

func main() {
	log.SetFlags(0)
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 0:
		cni.Plugin()
	case len(args) == 1 && args[0] == "fill":
		err = filler.Run()
	case len(args) == 1 && args[0] == "sandbox":
		var code int
		if code, err = guest.Supervise(); err == nil {
			os.Exit(code)
		}
	case len(args) == 3 && args[0] == "prove":
		err = prove(args[1], args[2])
	default:
		err = errors.New(`usage: shakedown-rig                        as a CNI plugin
       shakedown-rig fill                   allocate a ballast
       shakedown-rig sandbox                supervise a command in a container
       shakedown-rig prove FENCED WITNESS   try the fence and the interception, from a pod`)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// prove calls the witness only if the pod's very first packet was fenced. It then stays, to be probed.
func prove(fenced, witness string) error {
	if _, err := net.DialTimeout("tcp", fenced, 10*time.Second); err == nil {
		return errors.New("a new pod could connect to an address outside its namespace")
	}
	conn, err := net.DialTimeout("tcp", witness, 20*time.Second)
	if err != nil {
		return fmt.Errorf("a new pod's connection was not intercepted: %w", err)
	}
	if _, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n"); err != nil {
		return err
	}
	time.Sleep(time.Hour)
	return conn.Close()
}
