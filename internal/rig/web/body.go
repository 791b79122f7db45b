package web

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/shakedown/shakedown/internal/model/field"
)

// A body is in memory only while expressions read it. These bound one body, and all of them together.
const (
	maxBody   = 64 << 20
	maxBodies = 512 << 20
)

var errBodyMemoryFull = errors.New("too many large bodies were arriving at once for the rig to read them all")

// A bodyMemory bounds the memory that calls' bodies take.
type bodyMemory struct {
	largest int64
	// Nothing blocks on reading, or one stalled caller would delay the others. Parsing takes many times a body's
	// size but needs only CPU time, so large bodies queue for it.
	reading, parsing *semaphore.Weighted
}

func newBodyMemory(largest, all int64) *bodyMemory {
	return &bodyMemory{largest: largest, reading: semaphore.NewWeighted(all), parsing: semaphore.NewWeighted(largest)}
}

// A reservation is the memory that one call has taken from a bodyMemory.
type reservation struct {
	from             *bodyMemory
	reading, parsing int64
}

func (m *bodyMemory) reserve() *reservation { return &reservation{from: m} }

func (res *reservation) release() {
	res.from.reading.Release(res.reading)
	res.from.parsing.Release(res.parsing)
	res.reading, res.parsing = 0, 0
}

// Write reserves memory for bytes that are being read.
func (res *reservation) Write(p []byte) (int, error) {
	if !res.from.reading.TryAcquire(int64(len(p))) {
		return 0, errBodyMemoryFull
	}
	res.reading += int64(len(p))
	return len(p), nil
}

// read reads to the end. A part of a body would give a wrong identity, so it is all or nothing.
func (res *reservation) read(r io.Reader, broken string) ([]byte, error) {
	data, err := io.ReadAll(io.TeeReader(io.LimitReader(r, res.from.largest+1), res))
	switch {
	case errors.Is(err, errBodyMemoryFull):
		return nil, errBodyMemoryFull
	case err != nil:
		return nil, errors.New(broken)
	case int64(len(data)) > res.from.largest:
		return nil, fmt.Errorf("its body is longer than %d MiB; take the identity from the path or a header", res.from.largest>>20)
	}
	return data, nil
}

// decompress leaves an encoding that it does not know as it is.
func (res *reservation) decompress(data []byte, encoding string) ([]byte, error) {
	const broken = "its body is not compressed as its Content-Encoding says"
	var plain io.Reader
	var err error
	switch strings.ToLower(encoding) {
	case "gzip", "x-gzip":
		plain, err = gzip.NewReader(bytes.NewReader(data))
	case "deflate":
		plain, err = zlib.NewReader(bytes.NewReader(data))
	default:
		return data, nil
	}
	if err != nil {
		return nil, errors.New(broken)
	}
	return res.read(plain, broken)
}

// content leaves the request with all of its body, for a callee to read.
func (res *reservation) content(r *http.Request) (content, error) {
	taken, rest := new(bytes.Buffer), r.Body
	data, err := res.read(io.TeeReader(rest, taken), "its body was cut short")
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(taken, rest), rest}
	if err == nil && len(data) > 0 {
		data, err = res.decompress(data, r.Header.Get("Content-Encoding"))
	}
	if err != nil {
		return content{}, err
	}
	// A call needs its identity even if its caller has left. Acquire cannot fail without cancellation.
	res.parsing = int64(len(data))
	_ = res.from.parsing.Acquire(context.WithoutCancel(r.Context()), res.parsing)
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // JSON needs no type
	return content{data: data, mediaType: mediaType, boundary: parameters["boundary"]}, nil
}

// content is a whole body, decompressed.
type content struct {
	data                []byte
	mediaType, boundary string
}

// text leaves out a multipart boundary, which a client draws at random for each attempt.
func (c content) text() string {
	if c.boundary == "" {
		return lossless(string(c.data))
	}
	return lossless(strings.ReplaceAll(string(c.data), "--"+c.boundary, "--"))
}

// body tries JSON whatever the type says, since curl and others call everything a form.
func (c content) body() (field.Value, bool) {
	if body, err := field.Parse([]byte(lossless(string(c.data)))); err == nil {
		return body, true
	}
	form, err := c.form()
	return pairs(form, lossless), err == nil
}

func (c content) form() (url.Values, error) {
	if c.mediaType == "application/x-www-form-urlencoded" {
		return url.ParseQuery(string(c.data))
	} else if c.mediaType != "multipart/form-data" {
		return nil, http.ErrNotMultipart
	}
	form, parts := url.Values{}, multipart.NewReader(bytes.NewReader(c.data), c.boundary)
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the last boundary is missing
			return form, nil
		} else if err != nil {
			return nil, err
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		form.Add(part.FormName(), string(value))
	}
}
