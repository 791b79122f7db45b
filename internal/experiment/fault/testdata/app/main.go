// Command app is the application that the faults are tried on. Its image has nothing else in it.
package main

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) > 1 {
		hog()
	}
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
	http.HandleFunc("/hog", func(http.ResponseWriter, *http.Request) { hog() })
	http.HandleFunc("/hog/child", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, exec.Command("/app", "hog").Run()) })
	http.HandleFunc("/usage", func(w http.ResponseWriter, _ *http.Request) {
		for _, file := range []string{"memory.current", "memory/memory.usage_in_bytes"} {
			text, _ := os.ReadFile("/sys/fs/cgroup/" + file)
			fmt.Fprint(w, strings.TrimSpace(string(text)))
		}
	})
	http.HandleFunc("/continue", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, continueOthers()) })
	http.HandleFunc("/outside", func(w http.ResponseWriter, _ *http.Request) {
		_, err := net.DialTimeout("tcp", os.Getenv("KUBERNETES_SERVICE_HOST")+":443", 2*time.Second)
		fmt.Fprint(w, err == nil)
	})
	http.HandleFunc("/call", func(w http.ResponseWriter, r *http.Request) {
		answer, err := http.Post(cmp.Or(r.URL.RawQuery, "http://target/"), "text/plain", nil)
		if err != nil {
			fmt.Fprint(w, "lost")
			return
		}
		defer answer.Body.Close()
		io.Copy(w, answer.Body)
	})
	log.Fatal(http.ListenAndServe(":"+cmp.Or(os.Getenv("PORT"), "8080"), nil))
}

// hog takes more memory than any test's limit allows.
func hog() {
	memory, _ := syscall.Mmap(-1, 0, 512<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	os.Exit(4)
}

// continueOthers sends SIGCONT to the pod's other copies of this program, and counts them.
func continueOthers() (count int) {
	files, _ := filepath.Glob("/proc/[0-9]*/comm")
	for _, file := range files {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		if name, _ := os.ReadFile(file); string(name) == "app\n" && pid != os.Getpid() && syscall.Kill(pid, syscall.SIGCONT) == nil {
			count++
		}
	}
	return count
}
