package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"time"
)

// The knobs make relay misbehave in the ways that the harness must not miss. All are off by default.
var (
	defect = os.Getenv("RELAY_DEFECT")
	store  = "http://" + cmp.Or(os.Getenv("RELAY_STORE"), "store:8080")

	sick, paused, stuck, flooded atomic.Bool
	completions                  atomic.Int32
	clog                         atomic.Pointer[net.Conn]
)

func ready(w http.ResponseWriter, _ *http.Request) {
	if sick.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func serveKnobs() {
	if os.Args[1] == "hog" {
		bloat()
	}
	for name, turn := range map[string]func(){
		"sicken":  func() { sick.Store(true) },
		"pause":   func() { paused.Store(true) },
		"resume":  func() { paused.Store(false) },
		"give-up": func() { stuck.Store(true) },
		"crash":   func() { time.AfterFunc(100*time.Millisecond, func() { os.Exit(1) }) },
		"bloat":   func() { time.AfterFunc(time.Second, bloat) },
		// The child is the largest process, so it is the one that the kernel kills.
		"hog":  func() { _ = exec.Command(os.Args[0], "hog").Run() },
		"clog": stopReading,
	} {
		http.HandleFunc("/knobs/"+name, func(http.ResponseWriter, *http.Request) { turn() })
	}
	http.HandleFunc("/flood", flood)
	http.HandleFunc("/flooded", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, flooded.Load()) })
	http.HandleFunc("/echo", echo)
	http.HandleFunc("/reaches/{address}", reaches)
	if secret := os.Getenv("RELAY_SECRET"); secret != "" {
		log.Print("starting with ", secret)
	}
	go func() {
		for ; defect == "keeps-alive"; time.Sleep(100 * time.Millisecond) {
			_ = send(quick, "GET", store+"/ready", task{})
		}
	}()
}

var hoard [][]byte

func bloat() {
	for {
		hoard = append(hoard, bytes.Repeat([]byte{1}, 8<<20))
	}
}

func unlessPaused(queue chan task) chan task {
	if paused.Load() {
		return nil
	}
	return queue
}

func report(w http.ResponseWriter, status string, done, jobs int) {
	answer := map[string]any{"status": status, "done": done, "jobs": jobs, "paused": paused.Load()}
	switch {
	case stuck.Load():
		answer["status"] = "stuck"
	case defect == "reopens" && status == "completed" && completions.Add(1) == 2:
		answer["status"] = "running"
	case defect == "omits":
		delete(answer, "done")
	case defect == "errs":
		http.Error(w, "no", http.StatusInternalServerError)
		return
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func givesUp(t task) bool {
	return defect == "gives-up" && send(http.DefaultClient, "POST", "http://api:8080/knobs/give-up", t) == nil
}

// chargeAgain uses a new idempotency key, so a target that trusted keys would see no duplicate.
func chargeAgain(t task) {
	if defect != "charges-again" {
		return
	}
	body, _ := json.Marshal(t)
	request, _ := http.NewRequest("POST", "http://payments/charge", bytes.NewReader(body))
	request.Header.Set("Idempotency-Key", rand.Text())
	request.Header.Set("Authorization", os.Getenv("RELAY_SECRET"))
	if answer, err := http.DefaultClient.Do(request); err == nil {
		_ = answer.Body.Close()
	}
}

// stopReading asks the store for a flood and reads none of it, which stalls every proxy in between.
func stopReading() {
	if conn, err := net.Dial("tcp", "store:8080"); err == nil {
		clog.Store(&conn)
		fmt.Fprint(conn, "GET /flood HTTP/1.1\r\nHost: store\r\n\r\n")
	}
}

func reaches(w http.ResponseWriter, r *http.Request) {
	conn, err := net.DialTimeout("tcp", r.PathValue("address"), 3*time.Second)
	if err == nil {
		_ = conn.Close()
	}
	fmt.Fprint(w, err == nil)
}

func flood(w http.ResponseWriter, _ *http.Request) {
	stalled := time.AfterFunc(time.Minute, func() { flooded.Store(true) })
	for chunk := make([]byte, 32<<10); ; stalled.Reset(3 * time.Second) {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

// echo says back all that it was told and all that it knows, as a careless error page does.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Query().Has("hang") {
		<-r.Context().Done()
	}
	if r.URL.Query().Has("fail") {
		w.WriteHeader(http.StatusInternalServerError)
	}
	_ = json.NewEncoder(w).Encode(map[string]string{
		"url": r.URL.String(), "header": r.Header.Get("Authorization"), "sent": string(body),
		"secret": os.Getenv("RELAY_SECRET"), "variable": os.Getenv("RELAY_VARIABLE"),
		"unread": os.Getenv("RELAY_UNREAD"), "value": os.Getenv("RELAY_VALUE"),
	})
}
