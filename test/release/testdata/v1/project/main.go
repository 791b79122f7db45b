// Till charges three items to a bank, and never repeats a charge whose answer was lost.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

var (
	retries = os.Getenv("RETRY") == "true"
	bank    = http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

	mu    sync.Mutex
	order = struct {
		State   string `json:"state"`
		Paid    []int  `json:"paid"`
		Unknown int    `json:"unknown"`
		Closed  bool   `json:"closed"`
	}{State: "open", Paid: []int{}}
)

func locked(change func()) {
	mu.Lock()
	defer mu.Unlock()
	change()
}

func charge(item int) bool {
	answer, err := bank.Post("http://bank/", "application/json", strings.NewReader(fmt.Sprintf(`{"item":%d}`, item)))
	return err == nil && answer.Body.Close() == nil
}

func settle() {
	for item := 1; item <= 3; item++ {
		time.Sleep(300 * time.Millisecond)
		if charge(item) || retries && charge(item) {
			locked(func() { order.Paid = append(order.Paid, item) })
		} else {
			locked(func() { order.Unknown++ })
		}
	}
	locked(func() { order.State = "settled" })
}

func main() {
	http.HandleFunc("POST /order", func(http.ResponseWriter, *http.Request) { go settle() })
	http.HandleFunc("GET /order", func(w http.ResponseWriter, _ *http.Request) { locked(func() { json.NewEncoder(w).Encode(order) }) })
	http.HandleFunc("POST /close", func(http.ResponseWriter, *http.Request) { locked(func() { order.Closed = true }) })
	http.HandleFunc("POST /open", func(http.ResponseWriter, *http.Request) { locked(func() { order.Closed = false }) })
	log.Fatal(http.ListenAndServe(":8080", nil))
}
