//go:build linux

package tap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"unsafe"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Socket returns the inode of the pod's own socket for a TCP connection that it opened. It is 0 once no process
// has that socket open, which tells a caller that has gone from one that has only finished sending.
func (t *Tap) Socket(flow Flow) uint32 {
	// struct inet_diag_req_v2 and inet_diag_msg, from linux/inet_diag.h. Libraries only list all sockets.
	const states, ports, source, destination, cookie, requestSize, inode = 4, 8, 12, 28, 48, 56, 68
	request := make([]byte, requestSize)
	request[0], request[1] = unix.AF_INET, unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(request[states:], math.MaxUint32)
	binary.BigEndian.PutUint16(request[ports:], flow.From.Port())
	binary.BigEndian.PutUint16(request[ports+2:], flow.To.Port())
	copy(request[source:], flow.From.Addr().AsSlice())
	copy(request[destination:], flow.To.Addr().AsSlice())
	binary.NativeEndian.PutUint64(request[cookie:], math.MaxUint64)
	replies, err := t.socketDiag.Execute(netlink.Message{Header: netlink.Header{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: netlink.Request}, Data: request})
	if err != nil || len(replies) == 0 || len(replies[0].Data) < inode+4 {
		return 0
	}
	return binary.NativeEndian.Uint32(replies[0].Data[inode:])
}

// Sequence returns the number that was in the SYN of a connection from Dial, which must have sent nothing since.
func Sequence(conn *net.TCPConn) (sequence uint32, err error) {
	socket, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	closed := socket.Control(func(fd uintptr) {
		// The kernel shows sequence numbers only in repair mode.
		const sendQueue = 2
		set := func(option, value int) error { return unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, option, value) }
		entered := errors.Join(set(unix.TCP_REPAIR, unix.TCP_REPAIR_ON), set(unix.TCP_REPAIR_QUEUE, sendQueue))
		next, read := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUEUE_SEQ)
		sequence, err = uint32(next)-1, errors.Join(entered, read, set(unix.TCP_REPAIR, unix.TCP_REPAIR_OFF_NO_WP))
	})
	if err = errors.Join(closed, err); err != nil {
		return 0, fmt.Errorf("read a connection's sequence number: %w", err)
	}
	return sequence, nil
}

// savedSYN returns the headers of the packet that opened an accepted connection, or nothing.
func savedSYN(conn *net.TCPConn) (headers []byte) {
	socket, err := conn.SyscallConn()
	if err != nil {
		return nil
	}
	_ = socket.Control(func(fd uintptr) {
		// Package unix has no getsockopt for plain bytes.
		buffer, size := make([]byte, headersSize), uint32(headersSize)
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.IPPROTO_TCP, unix.TCP_SAVED_SYN,
			uintptr(unsafe.Pointer(&buffer[0])), uintptr(unsafe.Pointer(&size)), 0)
		if errno == 0 {
			headers = buffer[:size]
		}
	})
	return headers
}
