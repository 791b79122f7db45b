package proxy

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"time"

	chunks "github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"

	rules "github.com/shakedown/shakedown/internal/model/toxic"
	"github.com/shakedown/shakedown/internal/rig"
	"github.com/shakedown/shakedown/internal/rig/protocol"
)

// A toxic is one of Toxiproxy's. The proxy runs it by itself, since Toxiproxy's own links cannot half-close, do
// not say what a toxic did to each connection, and can deadlock when one is removed.
type toxic struct {
	rig.Toxic
	// sender is the side whose bytes it acts on.
	sender protocol.Side
	parsed toxics.ToxicWrapper
}

// parseToxic refuses what Toxiproxy would silently ignore, or crash on.
func parseToxic(asked rig.Toxic) (*toxic, error) {
	switch problems := rules.Check(asked.Type, asked.Stream, float64(asked.Toxicity), asked.Attributes); {
	case asked.Name == "":
		return nil, rig.Problemf(rig.Invalid, "a toxic needs a name")
	case len(problems) > 0 && problems[0].Choices != nil:
		return nil, rig.Problemf(rig.Invalid, "%s; choose from %s", problems[0].Message, strings.Join(problems[0].Choices, ", "))
	case len(problems) > 0:
		return nil, rig.Problemf(rig.Invalid, "%s", problems[0].Message)
	}
	t := &toxic{Toxic: asked, sender: protocol.Callee, parsed: toxics.ToxicWrapper{Type: asked.Type}}
	if asked.Stream == "upstream" {
		t.sender = protocol.Caller
	}
	attributes, _ := json.Marshal(asked.Attributes) // numbers always encode
	if err := json.Unmarshal(attributes, toxics.New(&t.parsed)); err != nil {
		return nil, rig.Problemf(rig.Invalid, "Toxiproxy refused the toxic: %v", err)
	}
	return t, nil
}

// readBack gives the attributes as Toxiproxy holds them, rather than as they were asked for.
func (t *toxic) readBack() rig.Toxic {
	read := t.Toxic
	read.Attributes = nil
	attributes, _ := json.Marshal(t.parsed.Toxic) // a toxic is a struct of numbers
	_ = json.Unmarshal(attributes, &read.Attributes)
	return read
}

// A stage is a toxic at work on one stream. Once the toxic is removed, the stage stays and passes all through.
type stage chan<- *chunks.StreamChunk

// stage starts the toxic in front of next, which is closed when the stage's input ends or the toxic cuts it.
func (t *toxic) stage(next io.WriteCloser, removed chan struct{}) stage {
	in, out := make(chan *chunks.StreamChunk, t.parsed.BufferSize), make(chan *chunks.StreamChunk)
	stub := toxics.NewToxicStub(in, out)
	stub.Interrupt = removed
	var relayed chan struct{}
	if t.Type == "bandwidth" {
		stub.Interrupt, relayed = make(chan struct{}), removed
	}
	if stateful, ok := t.parsed.Toxic.(toxics.StatefulToxic); ok {
		stub.State = stateful.NewState()
	}
	go func() {
		t.parsed.Pipe(stub)
		if cleanup, ok := t.parsed.Toxic.(toxics.CleanupToxic); ok {
			cleanup.Cleanup(stub)
		}
		for chunk := range in {
			if !stub.Closed() {
				out <- chunk
			}
		}
		stub.Close()
	}()
	go drain(out, next, relayed, stub.Interrupt)
	return in
}

// drain writes a toxic's output. If it is given the removal, it interrupts the toxic only between two writes: the
// bandwidth toxic drops the chunk in its hands if nothing takes that within five seconds of an interrupt.
func drain(out <-chan *chunks.StreamChunk, next io.WriteCloser, removed <-chan struct{}, interrupt chan<- struct{}) {
	var pending chan<- struct{}
	for {
		select {
		case <-removed:
			removed, pending = nil, interrupt
		case pending <- struct{}{}:
			pending = nil
		case chunk, open := <-out:
			if !open {
				_ = next.Close()
				return
			}
			_, _ = next.Write(chunk.Data)
		}
	}
}

func (s stage) Write(p []byte) (int, error) {
	s <- &chunks.StreamChunk{Data: bytes.Clone(p), Timestamp: time.Now()}
	return len(p), nil
}

func (s stage) Close() error {
	close(s)
	return nil
}
