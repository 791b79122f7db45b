package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/websocket"
	"golang.org/x/sys/unix"
)

func listen(port string) net.Listener {
	return must((&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp4", port))
}

func serve() {
	beSilent()
	go echoDatagrams(must(net.ListenPacket("udp4", scripted)))
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto, " from ", os.Getenv("NAME")) })
	http.Handle("/socket", websocket.Handler(func(conn *websocket.Conn) { io.Copy(conn, conn) }))
	(&httptest.Server{Listener: listen(secure), EnableHTTP2: true, Config: new(http.Server)}).StartTLS()
	server := http.Server{Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	scripts := listen(scripted)
	go func() {
		for {
			go follow(must(scripts.Accept()).(*net.TCPConn))
		}
	}()
	log.Fatal(server.Serve(listen(plain)))
}

// beSilent fills a listener's backlog, after which the kernel ignores its SYNs.
func beSilent() {
	fd := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
	check(unix.Bind(fd, &unix.SockaddrInet4{Port: 7001}))
	check(unix.Listen(fd, 0))
	must(net.Dial("tcp4", "127.0.0.1"+silent))
}

func echoDatagrams(conn net.PacketConn) {
	for buffer := make([]byte, 100); ; {
		if n, from, err := conn.ReadFrom(buffer); err == nil {
			conn.WriteTo(buffer[:n], from)
		}
	}
}

// meetings let one connection tell of another that has the same key.
var meetings sync.Map

// follow speaks first, and then does what the caller's first line says.
func follow(conn *net.TCPConn) {
	defer conn.Close()
	fmt.Fprintln(conn, conn.RemoteAddr().(*net.TCPAddr).IP)
	in := bufio.NewReader(conn)
	line, _ := in.ReadString('\n')
	script, key, _ := strings.Cut(strings.TrimSpace(line), " ")
	stored, _ := meetings.LoadOrStore(key, make(chan string))
	meeting := stored.(chan string)
	digest := func() string {
		sum := sha256.New()
		if _, err := io.Copy(sum, in); err != nil {
			return describe(err)
		}
		return fmt.Sprintf("%x", sum.Sum(nil))
	}
	switch script {
	case "reset":
		fmt.Fprint(conn, "last words")
		conn.SetLinger(0)
	case "digest":
		fmt.Fprint(conn, digest())
	case "stall":
		meeting <- "resumed"
		fmt.Fprint(conn, digest())
	case "finish":
		conn.CloseWrite()
		meeting <- digest()
	case "listen":
		fmt.Fprintln(conn, "listening")
		meeting <- digest()
	case "tell":
		fmt.Fprint(conn, <-meeting)
	case "idle":
		fmt.Fprintln(conn, "idle")
		segments := segmentsWhileIdle(conn)
		meeting <- ""
		in.ReadByte()
		fmt.Fprint(conn, segments)
	}
}

// segmentsWhileIdle counts what arrives in longer than the 15 s after which Go sends a keep-alive by default. It
// begins after any delayed acknowledgement.
func segmentsWhileIdle(conn *net.TCPConn) uint32 {
	after := func(wait time.Duration) (segments uint32) {
		time.Sleep(wait)
		must(conn.SyscallConn()).Control(func(fd uintptr) {
			segments = must(unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)).Segs_in
		})
		return segments
	}
	before := after(2 * time.Second)
	return after(16*time.Second) - before
}
