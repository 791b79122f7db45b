package protocol

import (
	"strings"
	"testing"
)

func TestMaskIDs(t *testing.T) {
	for path, want := range map[string]string{
		"/v1beta1/orders/17/items":                      "/v1beta1/orders/:id/items",
		"/a/123e4567-e89b-12d3-a456-426614174000":       "/a/:id",
		"/charges/ch_3MmlLrLkdIwHu7ix/deadbeefdeadbeef": "/charges/:id/:id",
		"/users/ann@example.com":                        "/users/:id",
		"/tokens/qWeRtYuIoPaSdF":                        "/tokens/:id",
		"/jobs/17:cancel":                               "/jobs/:id:cancel",
		"/cart;jsessionid=secret":                       "/cart",
		"/oauth2/getUserProfile/s3":                     "/oauth2/getUserProfile/s3",
	} {
		if got := maskIDs(path, "/"); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"a\x1b[2J\xff\u202e":           "a\ufffd[2J\ufffd\ufffd",
		"a" + strings.Repeat("é", 200): "a" + strings.Repeat("é", 127),
	} {
		if got := printable(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
