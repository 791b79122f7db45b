package protocol

import "bytes"

// A stream is one direction of a connection. It hides chunk boundaries from readers: they ask for a line or a
// number of bytes, and ask again with the next chunk until they have it. What it returns is valid until then.
type stream struct {
	from   Side
	closed bool
	// rest is what is unread of the chunk.
	rest []byte
	// These count bytes since the connection began: up to rest, the chunk, and the message being read.
	pos, base, mark int64
	// taken is how much earlier chunks had of the piece being read, and kept is the part of it that is wanted.
	taken int64
	kept  []byte
}

// maxIdleBuffer is the largest buffer that a stream keeps for its next piece.
const maxIdleBuffer = 16 << 10

// next says that a message has ended, so the next byte begins another.
func (s *stream) next() { s.mark = s.pos }

func (s *stream) between() bool { return s.mark == s.pos }

func (s *stream) offset() int { return int(max(0, s.mark-s.base)) }

func (s *stream) reset() { s.mark, s.taken, s.kept = s.pos, 0, nil }

func (s *stream) advance(n int) []byte {
	part := s.rest[:n]
	s.rest, s.pos = s.rest[n:], s.pos+int64(n)
	return part
}

// take reads n bytes, and returns the first keep of them once it has read them all.
func (s *stream) take(n int64, keep int) ([]byte, bool) {
	missing := n - s.taken
	part := s.advance(int(min(missing, int64(len(s.rest)))))
	return s.collect(part, keep, int64(len(part)) == missing)
}

// line reads through a line feed, and returns the line's first keep bytes, less its ending. A line that comes back
// keep bytes long may have been cut.
func (s *stream) line(keep int) ([]byte, bool) {
	// One byte more is collected, since it may be the carriage return.
	end := bytes.IndexByte(s.rest, '\n')
	if end < 0 {
		return s.collect(s.advance(len(s.rest)), keep+1, false)
	}
	line, _ := s.collect(s.advance(end + 1)[:end], keep+1, true)
	line = bytes.TrimSuffix(line, []byte("\r"))
	return line[:min(len(line), keep)], true
}

// collect adds part to the piece being read. A piece that lies in one chunk is not copied.
func (s *stream) collect(part []byte, keep int, last bool) ([]byte, bool) {
	if last && s.taken == 0 {
		return part[:min(len(part), keep)], true
	}
	s.taken += int64(len(part))
	s.kept = append(s.kept, part[:min(len(part), keep-len(s.kept))]...)
	if !last {
		return nil, false
	}
	piece := s.kept
	s.taken, s.kept = 0, s.kept[:0]
	if cap(s.kept) > maxIdleBuffer {
		s.kept = nil
	}
	return piece, true
}
