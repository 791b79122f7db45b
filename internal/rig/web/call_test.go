package web

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"math/rand/v2"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"
)

func post(body string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/pay", strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

func get(target string) *http.Request { return httptest.NewRequest(http.MethodGet, target, nil) }

func form(body string) *http.Request {
	return post(body, "Content-Type", "application/x-www-form-urlencoded")
}

func compressed(encoding, body string) *http.Request {
	var data bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&data)
	if encoding == "deflate" {
		w = zlib.NewWriter(&data)
	}
	_, _ = io.WriteString(w, body)
	_ = w.Close()
	return post(data.String(), "Content-Encoding", encoding)
}

// upload has a new boundary each time.
func upload(n string) *http.Request {
	var data bytes.Buffer
	w := multipart.NewWriter(&data)
	_ = w.WriteField("n", n)
	_ = w.Close()
	return post(data.String(), "Content-Type", w.FormDataContentType())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func identify(r *http.Request, source string, memory *bodyMemory) (Identity, error) {
	call := ReadCall(r)
	call.memory = memory.reserve()
	defer call.Release()
	return call.Identify(source)
}

func TestIdentitiesAreExact(t *testing.T) {
	long := strings.Repeat("x", 70_000)
	type calls = []*http.Request
	for name, c := range map[string]struct {
		source string
		// The calls of same have one identity, and each of the others has its own.
		same, others calls
	}{
		"however it is sent": {"body.n", calls{
			post(`{"n":3}`), post(`{"n":"3"}`), post(`{"n":3.0}`), post(`{"a":"` + long + `","n":3}`), form("a=1&n=3"), form(`{"n":3}`),
			compressed("gzip", `{"n":3}`), compressed("deflate", `{"n":3}`), upload("3"),
		}, calls{post(`{"n":4}`), post(`{"n":[3]}`), form("n=3&n=4"), form("n=3&n=5"), form("n=%ff"), form("n=%fe"), upload("5")}},
		"retyped inside": {"body", calls{post(`{"a":[3],"b":true}`), post(`{"b":"true", "a":["3"]}`)}, calls{post(`{"a":3,"b":true}`)}},
		"64 bits": {"body.n", calls{post(`{"n":9223372036854775809}`), post(`{"n":"9223372036854775809"}`)},
			calls{post(`{"n":9223372036854775810}`), post(`{"n":9007199254740993}`), post(`{"n":9007199254740992}`)}},
		"64 bits, joined": {`path + string(body.n)`, calls{post(`{"n":18446744073709551615}`)}, calls{post(`{"n":18446744073709551614}`)}},
		"128 bits": {"body.n", calls{post(`{"n":170141183460469231731687303715884105727}`)},
			calls{post(`{"n":170141183460469231731687303715884105726}`)}},
		"binary":         {"text", calls{post("\xff\x00"), compressed("gzip", "\xff\x00")}, calls{post("\xfe\x00"), post("\ufffd\x00"), post("\U0010ffff\x00")}},
		"Latin-1 JSON":   {"body.n", calls{post("{\"n\":\"\xe9\"}")}, calls{post("{\"n\":\"\xe8\"}")}},
		"long":           {"text", calls{post(long + "1"), post(long + "1")}, calls{post(long + "2")}},
		"a new boundary": {"text", calls{upload("3"), upload("3")}, calls{upload("4")}},
		"path and query": {"[path, query]", calls{get("/a?x=1&y=2"), get("/a?y=2&x=1")}, calls{get("/%ff"), get("/%fe"), get("/a?x=1&y=2&y=3")}},
		"header case": {`headers["Idempotency-Key"] + headers["idempotency-key"]`,
			calls{post("1", "idempotency-key", "k"), post("2", "IDEMPOTENCY-KEY", "k")}, calls{post("1", "Idempotency-Key", "K")}},
	} {
		t.Run(name, func(t *testing.T) {
			seen := map[Identity]bool{}
			for n, r := range append(c.same, c.others...) {
				id, err := identify(r, c.source, bodies)
				if duplicate := n > 0 && n < len(c.same); err != nil || seen[id] != duplicate {
					t.Errorf("call %d: want duplicate to be %t, got %t and %v", n+1, duplicate, seen[id], err)
				}
				seen[id] = true
			}
		})
	}
}

func TestACallWithNoIdentitySaysWhyAndQuotesNothing(t *testing.T) {
	const largest = 1 << 20
	for _, c := range []struct {
		source string
		call   *http.Request
		want   string
	}{
		{"body.order.id", post(`{"order":{"canary":1}}`), "it has no body.order.id"},
		{`headers["X-Key"]`, post("canary"), "it has no headers.X-Key"},
		{"body.n", post("canary"), "neither JSON nor a form"},
		{"body.n", post("--b\r\n\r\ncanary", "Content-Type", "multipart/form-data; boundary=b"), "neither JSON nor a form"},
		{"body.n", post(`{"n":null}`), "null or an empty string"},
		{"text", post(""), "null or an empty string"},
		{"body[body.n]", post(`{"n":"canary"}`), "type or shape"},
		{"path + body.n", post(`{"n":3}`), "type or shape"},
		{"body.map(a, body.map(b, a))", post("[" + strings.Repeat("0,", 1000) + "0]"), "cost limit"},
		{"text", post("canary", "Content-Encoding", "gzip"), "not compressed as"},
		{"text", post(strings.Repeat("x", largest+1)), "longer than 1 MiB"},
		{"text", compressed("gzip", strings.Repeat("x", 3*largest)), "longer than 1 MiB"},
	} {
		memory := newBodyMemory(largest, 2*largest)
		_, err := identify(c.call, c.source, memory)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: want %q, got %v", c.source, c.want, err)
		}
		if !memory.reading.TryAcquire(2*largest) || !memory.parsing.TryAcquire(largest) {
			t.Errorf("%s: memory was not given back", c.source)
		}
	}
}

func TestBodiesShareABoundedMemory(t *testing.T) {
	memory := newBodyMemory(10, 10)
	other := memory.reserve()
	_, err := other.read(strings.NewReader("12345678"), "")
	must(t, err)
	if _, err := identify(post("abc"), "text", memory); err == nil || !strings.Contains(err.Error(), "at once") {
		t.Errorf("want no room, got %v", err)
	}
	_, err = identify(post("a body that nothing reads"), "path", memory)
	must(t, err)
	other.release()
	_, err = identify(post("abc"), "text", memory)
	must(t, err)
}

func TestDifferentBytesGiveDifferentText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "\xf4", "\x8f", "\xbf", "\xff", "\ufffd", "\U0010ffff", "\U0010fff4", "\U0010ff8f", "\U0010ffbf"}
	sources := map[string]string{}
	for range 20_000 {
		var raw string
		for range random.IntN(5) {
			raw += pieces[random.IntN(len(pieces))]
		}
		text := lossless(raw)
		if earlier, seen := sources[text]; !utf8.ValidString(text) || seen && earlier != raw {
			t.Fatalf("%q and %q both give %q", raw, earlier, text)
		}
		sources[text] = raw
	}
}
