package guest

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"
)

// A container's only way out is its standard input and output, which carry many streams. The harness opens the first,
// for the job. The guest opens one for each connection, and begins it with the port, in two bytes.

// Streams joins one end to the other.
func Streams(from io.ReadCloser, to io.WriteCloser, isGuest bool) (*yamux.Session, error) {
	config := yamux.DefaultConfig()
	// A busy machine is no reason to hang up, and an end that has gone closes the pipes.
	config.LogOutput, config.EnableKeepAlive, config.ConnectionWriteTimeout = io.Discard, false, time.Hour
	// The first stream waits while the engine pulls its image.
	config.StreamOpenTimeout = 0
	if isGuest {
		return yamux.Server(pipes{from, to}, config)
	}
	return yamux.Client(pipes{from, to}, config)
}

type pipes struct {
	io.ReadCloser
	io.WriteCloser
}

func (p pipes) Close() error { return errors.Join(p.WriteCloser.Close(), p.ReadCloser.Close()) }

// A Stream can be closed for writing, which is all that its Close does.
type Stream struct{ net.Conn }

// CloseWrite lets the other end read to its end.
func (s Stream) CloseWrite() error { return s.Close() }
