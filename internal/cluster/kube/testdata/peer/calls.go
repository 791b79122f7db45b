package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/websocket"
)

var dialer = net.Dialer{Timeout: 30 * time.Second, KeepAlive: -1}

var calls = map[string]func(host string) string{
	"dial": func(address string) string { must(dialer.Dial("tcp4", address)); return "connected" },
	"fenced": func(address string) string {
		if _, err := dialer.Dial("tcp4", address); err == nil {
			os.Exit(1)
		}
		return "fenced"
	},
	"knock":   func(address string) string { must(net.DialTimeout("tcp4", address, 4*time.Second)); return "connected" },
	"refusal": func(host string) string { must(dialer.Dial("tcp4", host+":9")); return "connected" },
	"refusals": func(host string) (last string) {
		address := must(net.ResolveTCPAddr("tcp4", host+":9")).String()
		for range 500 {
			_, err := dialer.Dial("tcp4", address)
			last = describe(err)
		}
		return last
	},
	"silence": func(host string) string {
		must(net.DialTimeout("tcp4", host+silent, 4*time.Second))
		return "connected"
	},
	"datagram": func(host string) string {
		conn, answer := must(dialer.Dial("udp4", host+scripted)), make([]byte, 100)
		conn.SetDeadline(time.Now().Add(5 * time.Second))
		must(fmt.Fprint(conn, "echo"))
		return string(answer[:must(conn.Read(answer))])
	},
	"addresses": func(host string) string {
		conn := must(dialer.Dial("tcp4", host+scripted)).(*net.TCPConn)
		seen, dialled := line(conn), must(net.ResolveTCPAddr("tcp4", host+scripted))
		return fmt.Sprint("source ", seen == conn.LocalAddr().(*net.TCPAddr).IP.String(), ", destination ", conn.RemoteAddr().String() == dialled.String())
	},
	"callee resets": func(host string) string {
		words, err := io.ReadAll(begin(host, "reset"))
		return string(words) + ", " + describe(err)
	},
	"caller resets": func(host string) string {
		conn := begin(host, "listen")
		line(conn)
		conn.SetLinger(0)
		conn.Close()
		return rest(begin(host, "tell"))
	},
	"caller half-closes": func(host string) string {
		conn := begin(host, "digest")
		return intact(send(conn), rest(conn))
	},
	"callee half-closes": func(host string) string {
		conn := begin(host, "finish")
		rest(conn)
		return intact(send(conn), rest(begin(host, "tell")))
	},
	"back-pressure": func(host string) string {
		conn, sum, chunk := begin(host, "stall"), sha256.New(), make([]byte, 64<<10)
		// Sockets' buffers hold at most 10 MiB for each hop.
		for range 512 {
			rand.Read(chunk)
			conn.SetWriteDeadline(time.Now().Add(2 * time.Second))
			n, err := conn.Write(chunk)
			if sum.Write(chunk[:n]); err != nil {
				conn.CloseWrite()
				return describe(err) + ", " + rest(begin(host, "tell")) + ", " + intact(fmt.Sprintf("%x", sum.Sum(nil)), rest(conn))
			}
		}
		return "32 MiB went to a callee that reads nothing"
	},
	"idle": func(host string) string {
		conn := begin(host, "idle")
		line(conn)
		here := segmentsWhileIdle(conn)
		rest(begin(host, "tell"))
		must(fmt.Fprintln(conn))
		return fmt.Sprintf("segments here %d, there %s", here, rest(conn))
	},
	"websocket": func(host string) (echoes string) {
		conn := must(websocket.Dial("ws://"+host+plain+"/socket", "", "http://"+host))
		for _, word := range []string{"GET / HTTP/1.1", " and more"} {
			var echo string
			check(websocket.Message.Send(conn, word))
			check(websocket.Message.Receive(conn, &echo))
			echoes += echo
		}
		return echoes
	},
	"tls": func(host string) string {
		return get(&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}, "https://"+host+secure)
	},
	"http2": func(host string) string {
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetUnencryptedHTTP2(true)
		return get(transport, "http://"+host+plain)
	},
	"leave":        func(host string) string { begin(host, "stall"); return "left" },
	"crowd":        crowd,
	"surroundings": surroundings,
}

// begin has the callee follow a script.
func begin(host, script string) *net.TCPConn {
	conn := must(dialer.Dial("tcp4", host+scripted)).(*net.TCPConn)
	conn.SetDeadline(time.Now().Add(time.Minute))
	line(conn)
	must(fmt.Fprintln(conn, script, os.Getpid()))
	return conn
}

func line(conn net.Conn) (text string) {
	for b := []byte{0}; must(conn.Read(b)) == 1 && b[0] != '\n'; {
		text += string(b)
	}
	return text
}

func rest(r io.Reader) string { return string(must(io.ReadAll(r))) }

// send writes a megabyte and half-closes, and returns the digest.
func send(conn *net.TCPConn) string {
	sum := sha256.New()
	must(io.CopyN(io.MultiWriter(conn, sum), rand.Reader, 1<<20))
	check(conn.CloseWrite())
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func intact(sent, received string) string {
	if sent == received {
		return "intact"
	}
	return "received " + received
}

func get(transport *http.Transport, url string) string {
	answer, err := (&http.Client{Transport: transport, Timeout: time.Minute}).Get(url)
	if err != nil {
		return describe(err)
	}
	defer answer.Body.Close()
	return rest(answer.Body)
}

// crowd makes 500 connections to each host, 100 at a time, and counts the answers.
func crowd(hosts string) string {
	var callers sync.WaitGroup
	var mu sync.Mutex
	answers := map[string]int{}
	for host := range strings.FieldsSeq(hosts) {
		address := must(net.ResolveTCPAddr("tcp4", host+plain)).String()
		transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return dialer.Dial("tcp4", address) }}
		for range 100 {
			callers.Go(func() {
				for range 5 {
					answer := get(transport, "http://"+host+"/"+host)
					mu.Lock()
					answers[host+": "+answer]++
					mu.Unlock()
				}
			})
		}
	}
	callers.Wait()
	return fmt.Sprint(answers)
}

// surroundings lists what a process can see of its container, without the names and addresses that differ.
func surroundings(aspect string) string {
	read := func(file string) string { return string(must(os.ReadFile(file))) }
	var all []string
	switch aspect {
	case "pid1":
		return strings.Trim(read("/proc/1/cmdline"), "\x00")
	case "mounts":
		for mount := range strings.Lines(read("/proc/1/mounts")) {
			all = append(all, strings.Fields(mount)[1])
		}
	case "variables":
		for variable := range strings.SplitSeq(read("/proc/1/environ"), "\x00") {
			name, _, _ := strings.Cut(variable, "=")
			all = append(all, name)
		}
	case "hosts":
		for entry := range strings.Lines(read("/etc/hosts")) {
			_, names, _ := strings.Cut(entry, "\t")
			all = append(all, strings.Fields(names)...)
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}
