// Ledger stores numbers in a file, behind a port that speaks only HTTP/2. With WRITE_BEHIND, it acknowledges
// the newest ones before it has written them.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
)

func main() {
	behind, _ := strconv.Atoi(os.Getenv("WRITE_BEHIND"))
	file, err := os.OpenFile("/data/entries", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	var mu sync.Mutex
	var pending []string
	http.HandleFunc("PUT /{book}/{number}", func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		for pending = append(pending, r.URL.Path+"\n"); len(pending) > behind; pending = pending[1:] {
			if _, err := file.WriteString(pending[0]); err != nil {
				log.Fatal(err)
			}
		}
	})
	http.HandleFunc("GET /{book}", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		written, err := os.ReadFile(file.Name())
		entries := string(written) + strings.Join(pending, "")
		mu.Unlock()
		if err != nil {
			log.Fatal(err)
		}
		var numbers []string
		for entry := range strings.FieldsSeq(entries) {
			if number, found := strings.CutPrefix(entry, r.URL.Path+"/"); found {
				numbers = append(numbers, number)
			}
		}
		fmt.Fprintf(w, "[%s]", strings.Join(numbers, ","))
	})
	server := http.Server{Addr: ":8080", Protocols: new(http.Protocols)}
	server.Protocols.SetUnencryptedHTTP2(true)
	log.Fatal(server.ListenAndServe())
}
