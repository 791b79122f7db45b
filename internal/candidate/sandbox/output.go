package sandbox

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
)

const (
	headBytes = 512 << 10
	tailBytes = 512 << 10
	lineEnds  = "\r\n"
)

// bounded writes the head of a stream at once, and its tail when flushed. It cuts only between lines, since half
// of a secret would get past scrubbing. It never fails, because a log that cannot be written must not change a
// command's result.
type bounded struct {
	to            io.Writer
	total, passed int64
	// tail is the end of what has not been passed on.
	tail []byte
}

func newBounded(to io.Writer) *bounded { return &bounded{to: cmp.Or(to, io.Discard)} }

func (b *bounded) Write(p []byte) (int, error) {
	room := min(int64(len(p)), max(0, headBytes-b.total))
	b.total += int64(len(p))
	end := bytes.LastIndexAny(p[:room], lineEnds) + 1
	if end > 0 {
		lines := append(b.tail, p[:end]...)
		_, _ = b.to.Write(lines)
		b.passed, b.tail = b.passed+int64(len(lines)), nil
	}
	b.tail = append(b.tail, p[end:]...)
	if len(b.tail) > headBytes+2*tailBytes {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-tailBytes:]...)
	}
	return len(p), nil
}

func (b *bounded) flush() {
	if b.total > headBytes+tailBytes {
		last := b.tail[len(b.tail)-tailBytes:]
		if i := bytes.IndexAny(last, lineEnds); i >= 0 {
			b.tail = last[i+1:]
		} else {
			b.tail = nil
		}
		_, _ = fmt.Fprintf(b.to, "[%d bytes left out]\n", b.total-b.passed-int64(len(b.tail)))
	}
	if len(b.tail) > 0 {
		_, _ = b.to.Write(b.tail)
	}
}
