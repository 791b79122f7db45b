// Command app is the application that the faults are tried on. Its image has nothing else in it.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

func main() {
	var lamp atomic.Int64
	var kept []byte
	http.HandleFunc("/lamp", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, lamp.Load()) })
	http.HandleFunc("/lamp/up", func(http.ResponseWriter, *http.Request) { lamp.Add(1) })
	http.HandleFunc("/lamp/down", func(http.ResponseWriter, *http.Request) { lamp.Add(-1) })
	http.HandleFunc("/colour", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getenv("COLOUR")) })
	http.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) { os.Exit(3) })
	http.HandleFunc("/allocate", func(http.ResponseWriter, *http.Request) {
		kept = make([]byte, 24<<20)
		for i := range kept {
			kept[i] = 1
		}
	})
	http.HandleFunc("/call", func(w http.ResponseWriter, _ *http.Request) {
		answer, err := http.Post("http://target/", "text/plain", nil)
		if err != nil {
			fmt.Fprint(w, "lost")
			return
		}
		defer answer.Body.Close()
		io.Copy(w, answer.Body)
	})
	http.HandleFunc("/dial", func(w http.ResponseWriter, r *http.Request) {
		conn, err := net.DialTimeout("tcp", r.URL.RawQuery, 10*time.Second)
		if err == nil {
			conn.Close()
		}
		fmt.Fprint(w, err == nil)
	})
	log.Fatal(http.ListenAndServe(":8080", nil))
}
