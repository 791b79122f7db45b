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
	var hooks atomic.Int64
	http.HandleFunc("/hook", func(http.ResponseWriter, *http.Request) { hooks.Add(1) })
	http.HandleFunc("/hooks", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, hooks.Swap(0)) })
	http.HandleFunc("/resolve", func(w http.ResponseWriter, r *http.Request) {
		_, err := net.DefaultResolver.LookupHost(r.Context(), r.URL.RawQuery)
		fmt.Fprint(w, err == nil)
	})
	http.HandleFunc("/spin", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, spinsSlowly()) })
	http.HandleFunc("/idle", idle)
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

// spinsSlowly reports whether a twentieth of a second's work took more than four times as long.
func spinsSlowly() bool {
	used := func() time.Duration {
		var usage syscall.Rusage
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	began := time.Now()
	for until := used() + 50*time.Millisecond; used() < until; {
	}
	return time.Since(began) > 200*time.Millisecond
}

var idleEnd atomic.Pointer[error]

// idle opens a connection that only TCP's keep-alives use, or with no address says how that ended.
func idle(w http.ResponseWriter, r *http.Request) {
	if r.URL.RawQuery == "" {
		fmt.Fprint(w, *cmp.Or(idleEnd.Load(), new(error)))
		return
	}
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 2}}
	conn, err := dialer.Dial("tcp", r.URL.RawQuery)
	if fmt.Fprint(w, err); err == nil {
		go func() {
			_, err := conn.Read(make([]byte, 1))
			idleEnd.Store(&err)
		}()
	}
}
