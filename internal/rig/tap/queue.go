//go:build linux

package tap

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/florianl/go-nfqueue/v2"
	"golang.org/x/sys/unix"

	"github.com/shakedown/shakedown/internal/host/sleep"
	"github.com/shakedown/shakedown/internal/model/network"
)

const (
	queueNumber = 1
	// queueLength is how many flows can wait at once. The kernel drops the first packets of any more.
	queueLength = 1 << 14
	// patience is how often a slow dial checks that the pod still wants its connection.
	patience = 100 * time.Millisecond
	// handshakeTime is how long a callee waits for a caller whose SYN was let through.
	handshakeTime = 10 * time.Second
)

func (t *Tap) openQueue() (err error) {
	t.queue, err = nfqueue.Open(&nfqueue.Config{
		NfQueue: queueNumber, MaxQueueLen: queueLength, AfFamily: unix.AF_INET,
		Copymode: nfqueue.NfQnlCopyPacket, MaxPacketLen: headersSize, Flags: nfqueue.NfQaCfgFlagGSO,
	})
	if err == nil {
		err = t.queue.Con.SetReadBuffer(4 << 20)
	}
	if err != nil {
		return fmt.Errorf("open the packet queue: %w", err)
	}
	return nil
}

// decide is called for one packet at a time. It returns 0, which asks for the next.
func (t *Tap) decide(packet nfqueue.Attribute) int {
	if packet.PacketID == nil || packet.Payload == nil || packet.Hook == nil {
		return 0
	}
	id := *packet.PacketID
	switch flow, ok := parseFlow(*packet.Payload); {
	case !ok:
		t.drop(id)
	case *packet.Hook == unix.NF_INET_LOCAL_IN:
		t.admit(id, t.handler.Arrive(flow))
	case flow.Protocol != network.TCP:
		t.admit(id, t.handler.Leave(flow))
	case !flow.opens:
		t.admit(id, false) // the rest of a connection that the kernel has forgotten
	case t.hold(flow):
		go t.connect(id, flow)
	default:
		t.drop(id) // a repeat of a SYN that is held
	}
	return 0
}

// A verdict fails only once the tap is closed, and the kernel has then dropped the packet.
func (t *Tap) drop(id uint32) { _ = t.queue.SetVerdict(id, nfqueue.NfDrop) }

func (t *Tap) reject(id, mark uint32) {
	_ = t.queue.SetVerdictWithOption(id, nfqueue.NfAccept, nfqueue.WithMark(mark))
}

func (t *Tap) admit(id uint32, allowed bool) {
	if allowed {
		_ = t.queue.SetVerdict(id, nfqueue.NfAccept)
	} else {
		t.reject(id, t.marks.refused())
	}
}

// hold reports whether a SYN is a new one.
func (t *Tap) hold(flow Flow) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, repeated := t.held[flow.Sequence]
	if !repeated {
		t.held[flow.Sequence] = nil
	}
	return !repeated
}

// take ends the hold on a SYN. It returns the call if the callee has answered, and nobody has taken it yet.
func (t *Tap) take(sequence uint32) Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	call := t.held[sequence]
	delete(t.held, sequence)
	return call
}

// connect answers a held SYN as the handler's own attempt was answered.
func (t *Tap) connect(id uint32, flow Flow) {
	ctx, cancel := context.WithCancel(t.open)
	defer cancel()
	go func() {
		for sleep.For(ctx, patience) == nil {
			if t.Socket(flow) == 0 {
				cancel()
			}
		}
	}()
	call, err := t.handler.Connect(ctx, flow)
	if err != nil {
		t.take(flow.Sequence)
		t.fail(id, err)
		return
	}
	t.mu.Lock()
	t.held[flow.Sequence] = call
	t.mu.Unlock()
	time.AfterFunc(handshakeTime, func() {
		if call := t.take(flow.Sequence); call != nil {
			call.Abandon()
		}
	})
	t.admit(id, true)
}

func (t *Tap) fail(id uint32, err error) {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ECONNREFUSED, syscall.ECONNRESET:
		t.reject(id, t.marks.refused())
	case syscall.EHOSTUNREACH:
		t.reject(id, t.marks.noHost())
	case syscall.ENETUNREACH:
		t.reject(id, t.marks.noNetwork())
	default:
		t.drop(id)
	}
}

// accept pairs each redirected connection with its call by the sequence number of its SYN. Addresses would not
// do, since the redirect changes the source port of one of two connections that have the same.
func (t *Tap) accept() {
	for t.open.Err() == nil {
		conn, err := t.listener.AcceptTCP()
		if err != nil {
			_ = sleep.For(t.open, patience) // out of descriptors, or closed
			continue
		}
		go t.carry(conn)
	}
}

func (t *Tap) carry(conn *net.TCPConn) {
	if flow, ok := parseFlow(savedSYN(conn)); ok {
		if call := t.take(flow.Sequence); call != nil {
			call.Carry(conn)
			return
		}
	}
	_, _ = conn.SetLinger(0), conn.Close()
}
