package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxReply is well above the largest answer to a probe.
const maxReply = 32 << 20

// Problemf makes a Problem.
func Problemf(kind ProblemKind, format string, args ...any) error {
	return &Problem{Kind: kind, Detail: fmt.Sprintf(format, args...)}
}

// WriteReply sends a result or an error. An error that is no Problem counts as Broken.
func WriteReply[T any](w io.Writer, result T, err error) error {
	reply := Reply[T]{Result: result}
	if err != nil && !errors.As(err, &reply.Problem) {
		reply.Problem = &Problem{Kind: Broken, Detail: err.Error()}
	}
	return json.NewEncoder(w).Encode(reply)
}

// Parse reads what a subcommand printed. A refusal comes back as a *Problem.
func Parse[T any](stdout []byte) (T, error) { return readReply[T](bytes.NewReader(stdout)) }

func readReply[T any](r io.Reader) (T, error) {
	var reply Reply[T]
	if err := json.NewDecoder(io.LimitReader(r, maxReply)).Decode(&reply); err != nil {
		return reply.Result, fmt.Errorf("read the rig's reply: %w", err)
	}
	if reply.Problem != nil {
		return reply.Result, reply.Problem
	}
	return reply.Result, nil
}
