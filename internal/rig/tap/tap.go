//go:build linux

// Package tap takes charge of one pod's network namespace from outside it. The first packet of every flow waits
// for a Handler's decision, and the TCP connections that the pod opens are redirected to the rig.
//
// A redirect alone would accept every connection, and so hide outages. Each SYN is therefore held until the rig's
// own dial has an answer, and then gets the same answer. If the rig dies, the kernel drops what would have waited.
package tap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"syscall"

	"github.com/florianl/go-nfqueue/v2"
	"github.com/mdlayher/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// port is on the pod's loopback, just above the ports that Linux hands out by itself.
const port = 61917

// MarkedTTL is the least time to live with which the node's own packets are shown to the Handler. Others, such as
// the kubelet's probes, never wait for the rig. Unlike a firewall mark, it survives the way into a pod.
const MarkedTTL = 200

// A Handler decides about one pod's flows.
type Handler interface {
	// Arrive reports whether a flow may come in, and Leave whether one that is not TCP may go out. Neither may block.
	Arrive(Flow) bool
	Leave(Flow) bool
	// Connect finds the other end of a connection that the pod is opening. The pod's own connect fails with the
	// same errno. The context ends when the pod gives up.
	Connect(context.Context, Flow) (Call, error)
}

// A Call is a connection whose callee has answered. Exactly one of its methods is called.
type Call interface {
	// Carry is given the caller's end, and returns when the connection is over.
	Carry(caller *net.TCPConn)
	Abandon()
}

// Config says which addresses around a pod are special.
type Config struct {
	// Node holds the addresses from which the node itself reaches the pod.
	Node []netip.Addr
	// DNS is the cluster's server, whose queries go to Tap.Queries.
	DNS netip.Addr
}

// A Tap is the rig's presence in one network namespace.
type Tap struct {
	// Queries receives the pod's DNS queries over UDP.
	Queries net.PacketConn

	handler    Handler
	pod        *os.File
	home       netns.NsHandle
	marks      marks
	listener   *net.TCPListener
	queue      *nfqueue.Nfqueue
	socketDiag *netlink.Conn
	open       context.Context
	stop       context.CancelFunc

	mu sync.Mutex
	// held has an entry for each SYN that waits, by its sequence number. It is nil until the callee has answered.
	held map[uint32]Call

	node    []netip.Addr
	cutting sync.Mutex
	// cuts holds every cut that there has been, by its name.
	cuts map[string]Cut
}

// New takes over the file of a network namespace. Nothing is intercepted until Start.
func New(namespace *os.File) (_ *Tap, err error) {
	// A process with NET_RAW may mark its own sockets, so it must not be able to know the rig's mark.
	t := &Tap{pod: namespace, home: netns.None(), marks: marks(rand.Uint32()<<2 | 1<<31), held: map[uint32]Call{}, cuts: map[string]Cut{}}
	t.open, t.stop = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			t.Close()
		}
	}()
	if t.home, err = netns.Get(); err != nil {
		return nil, fmt.Errorf("open the rig's network namespace: %w", err)
	}
	leave, err := t.enter()
	if err != nil {
		return nil, err
	}
	defer leave()
	return t, t.openSockets()
}

// openSockets runs in the pod's namespace. A socket stays where it was made, whichever thread uses it.
func (t *Tap) openSockets() error {
	// The fence is for IPv4, and the pod has only a link-local IPv6 address, which would lead to the node.
	if err := os.WriteFile("/proc/sys/net/ipv6/conf/eth0/disable_ipv6", []byte("1"), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("turn off link-local IPv6: %w", err)
	}
	address := fmt.Sprintf("127.0.0.1:%d", port)
	config := net.ListenConfig{KeepAlive: -1, Control: setOption(unix.IPPROTO_TCP, unix.TCP_SAVE_SYN, 1)}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(t.open, "tcp4", address)
	if err != nil {
		return err
	}
	t.listener = listener.(*net.TCPListener)
	if t.Queries, err = net.ListenPacket("udp4", address); err != nil {
		return err
	}
	if t.socketDiag, err = netlink.Dial(unix.NETLINK_SOCK_DIAG, nil); err != nil {
		return fmt.Errorf("open sock_diag: %w", err)
	}
	return t.openQueue()
}

// Start installs the rules. From then on no packet passes without the handler's consent.
func (t *Tap) Start(config Config, handler Handler) error {
	t.handler, t.node = handler, config.Node
	// An error is the kernel's answer to a late verdict, or an overflow. The sender repeats what was lost.
	if err := t.queue.RegisterWithErrorFunc(t.open, t.decide, func(error) int { return 0 }); err != nil {
		return fmt.Errorf("bind the packet queue (the kernel needs nfnetlink_queue): %w", err)
	}
	go t.accept()
	return t.installRules(config)
}

// Close lets go of the namespace, and leaves the rules there, so that a pod which still runs stays fenced.
func (t *Tap) Close() {
	t.stop()
	if t.listener != nil {
		_ = t.listener.Close()
	}
	if t.Queries != nil {
		_ = t.Queries.Close()
	}
	if t.socketDiag != nil {
		_ = t.socketDiag.Close()
	}
	if t.queue != nil {
		_ = t.queue.Close()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = t.pod.Close(), t.home.Close()
}

// Dial connects from inside the pod, so the callee sees the pod's own address.
func (t *Tap) Dial(ctx context.Context, to netip.AddrPort) (*net.TCPConn, error) {
	leave, err := t.enter()
	if err != nil {
		return nil, err
	}
	defer leave()
	// Keep-alives of the rig's own would find a dead peer for an application that has none.
	dialer := net.Dialer{KeepAlive: -1, Control: func(network, address string, socket syscall.RawConn) error {
		leave() // the socket exists, and a slow connect must not tie up a thread
		return setOption(unix.SOL_SOCKET, unix.SO_MARK, int(t.marks.ours()))(network, address, socket)
	}}
	return dialer.DialTCP(ctx, "tcp4", netip.AddrPort{}, to)
}

// enter moves the calling goroutine into the pod's namespace until it calls leave.
func (t *Tap) enter() (leave func(), err error) {
	t.mu.Lock() // Close must not take the descriptors away meanwhile
	runtime.LockOSThread()
	if err := netns.Set(netns.NsHandle(t.pod.Fd())); err != nil {
		runtime.UnlockOSThread()
		t.mu.Unlock()
		return nil, fmt.Errorf("enter the pod's network namespace: %w", err)
	}
	return sync.OnceFunc(func() {
		defer t.mu.Unlock()
		// A thread that cannot return stays locked, and so ends with its goroutine.
		if netns.Set(t.home) == nil {
			runtime.UnlockOSThread()
		}
	}), nil
}

func setOption(level, option, value int) func(_, _ string, socket syscall.RawConn) error {
	return func(_, _ string, socket syscall.RawConn) (err error) {
		closed := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), level, option, value) })
		return errors.Join(closed, err)
	}
}
