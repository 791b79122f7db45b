// Command offline prints a directory for SHAKEDOWN_IMAGES that holds an example's stand-ins, or nothing where Docker Hub answers.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/shakedown/shakedown/test/standin"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 || standin.For[os.Args[1]] == nil {
		log.Fatal("usage: offline courier|tally|etcd")
	}
	if answer, err := (&http.Client{Timeout: 15 * time.Second}).Head("https://registry-1.docker.io/v2/"); err == nil {
		_ = answer.Body.Close()
		return
	}
	log.Print("Docker Hub is out of reach, so images made from Debian's packages stand in for the published ones.")
	dir, err := standin.Dir()
	if err == nil {
		err = standin.Supply(context.Background(), standin.For[os.Args[1]]...)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dir)
}
