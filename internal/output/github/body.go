package github

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"io"
)

const (
	// maxBody is GitHub's own cap on a payload.
	maxBody = 25 << 20
	// A signature can be checked only at the end of a body, so anyone can fill this much memory.
	maxUnverified = 64 << 20
	// A body's first chunk is not counted, so an ordinary push gets through even then.
	chunkSize = 64 << 10
)

var (
	errBusy      = errors.New("no memory is left for unverified bodies")
	errSignature = errors.New("the signature does not match")
)

// verifiedBody takes memory as the bytes arrive, so a sender gets none by merely announcing a long body.
func (h *webhook) verifiedBody(from io.Reader, signature []byte) ([]byte, error) {
	mac := hmac.New(sha256.New, h.secret)
	var chunks [][]byte
	var taken int64
	defer func() { h.unverified.Release(taken) }()
	for {
		chunk, err := io.ReadAll(io.LimitReader(from, chunkSize))
		if err != nil {
			return nil, err
		}
		mac.Write(chunk)
		chunks = append(chunks, chunk)
		if len(chunk) < chunkSize {
			break
		}
		if !h.unverified.TryAcquire(chunkSize) {
			return nil, errBusy
		}
		taken += chunkSize
	}
	if !hmac.Equal(signature, mac.Sum(nil)) {
		return nil, errSignature
	}
	return bytes.Join(chunks, nil), nil
}
