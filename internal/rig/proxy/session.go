package proxy

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/shakedown/shakedown/internal/rig/protocol"
)

// chunkSize is also about how much the proxy adds to the buffers between a sender and a slow receiver.
const chunkSize = 16 << 10

var buffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// A session is one connection through the proxy.
type session struct {
	Connection
	proxy *Proxy
	// streams is indexed by the side that sends.
	streams [2]*stream
	// finished is done when both streams have delivered all that they will.
	finished sync.WaitGroup
	// over is closed once both senders have ended, or the proxy has closed the connection.
	over    chan struct{}
	setOver func()

	// reading guards the conversation, and keeps its events in order. It is taken before the proxy's lock.
	reading      sync.Mutex
	conversation *protocol.Conversation

	// The rest is under the proxy's lock.
	open      map[int]*exchange
	lastWork  *exchange
	exposures []*exposure
	// resets is whether a reset_peer toxic has met the connection.
	resets bool
}

// A stream is one direction of a session.
type stream struct {
	*session
	sender   protocol.Side
	from, to Conn
	// entered and left count the bytes at the two ends of the stream's toxics.
	entered, left atomic.Int64

	// The rest is under the proxy's lock. out is the newest toxic's stage, or else the stream itself.
	out io.WriteCloser
	// current is the exchange that the stream's last bytes belonged to.
	current *exchange
	// waiting holds the pieces that have been read and have not moved on, as behind a gate.
	waiting []piece
	// end is nil until the sender has ended, and then io.EOF if it only closed.
	end error
	// broken is whether the receiver has stopped taking bytes, and delivered whether it has been told of the end.
	broken, delivered bool
}

func newSession(p *Proxy, c Connection, caller, callee Conn) *session {
	s := &session{Connection: c, proxy: p, conversation: protocol.NewConversation(), open: map[int]*exchange{}, over: make(chan struct{})}
	s.setOver = sync.OnceFunc(func() { close(s.over) })
	s.streams[protocol.Caller] = &stream{session: s, sender: protocol.Caller, from: caller, to: callee}
	s.streams[protocol.Callee] = &stream{session: s, sender: protocol.Callee, from: callee, to: caller}
	for _, st := range s.streams {
		st.out = st
		s.finished.Add(1)
	}
	return s
}

func (s *session) carry() {
	go s.streams[protocol.Callee].pump()
	s.streams[protocol.Caller].pump()
	s.finished.Wait()
	s.close()
}

// close ends both sides in the ordinary way. An error would mean that one has ended already.
func (s *session) close() {
	for _, st := range s.streams {
		_ = st.from.Close()
	}
	s.setOver()
}

func (s *session) reset() {
	for _, st := range s.streams {
		if conn, ok := st.from.(interface{ SetLinger(int) error }); ok {
			_ = conn.SetLinger(0)
		}
	}
	s.close()
}

func (st *stream) other() *stream { return st.streams[1-st.sender] }

// pump moves the sender's bytes on until it ends.
func (st *stream) pump() {
	buffer := buffers.Get().(*[chunkSize]byte)
	defer buffers.Put(buffer)
	for {
		n, err := st.from.Read(buffer[:])
		for _, p := range st.read(buffer[:n]) {
			if p.gate != nil && !st.wait(p.gate) {
				err = net.ErrClosed
				break
			}
			_, _ = st.meet(p).Write(p.bytes) // neither a stage nor the stream fails
		}
		if err != nil {
			st.finish(err)
			return
		}
	}
}

// meet shows a piece to the session's toxics, and returns where it goes next.
func (st *stream) meet(p piece) io.Writer {
	st.entered.Add(int64(len(p.bytes)))
	st.proxy.mu.Lock()
	defer st.proxy.mu.Unlock()
	st.waiting = st.waiting[1:]
	for _, e := range st.exposures {
		e.meetPiece(st, p)
	}
	return st.out
}

// finish passes the sender's end on, once no black hole hides it.
func (st *stream) finish(end error) {
	st.readEnd()
	st.proxy.mu.Lock()
	st.end = end
	if st.other().end != nil {
		st.setOver()
	}
	var holes []*fault
	for _, e := range st.exposures {
		if !errors.Is(end, net.ErrClosed) {
			e.meetClose(st)
		}
		if e.swallowsClose(st) {
			holes = append(holes, e.fault)
		}
	}
	out := st.out
	st.proxy.mu.Unlock()
	for _, hole := range holes {
		select {
		case <-hole.removed:
		case <-st.over:
		}
	}
	_ = out.Close()
}

// Write delivers bytes, and discards them once the receiver has gone. The sender is then reset, but only after
// it has had all that the receiver sent before it went.
func (st *stream) Write(p []byte) (int, error) {
	st.left.Add(int64(len(p)))
	if _, err := st.to.Write(p); err != nil {
		st.proxy.mu.Lock()
		defer st.proxy.mu.Unlock()
		st.broken = true
		if st.other().delivered {
			st.reset()
		}
	}
	return len(p), nil
}

// Close ends the stream for the receiver as it ended for the sender: with a half-close or a reset.
func (st *stream) Close() error {
	defer st.finished.Done()
	st.proxy.mu.Lock()
	defer st.proxy.mu.Unlock()
	st.delivered = true
	switch {
	case st.resets:
		st.reset()
	case st.end == nil || errors.Is(st.end, net.ErrClosed): // a toxic has cut it, or the proxy has
		st.close()
	case errors.Is(st.end, io.EOF) && !st.other().broken:
		_ = st.to.CloseWrite()
	default:
		st.reset()
	}
	return nil
}
