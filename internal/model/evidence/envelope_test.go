package evidence

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

func TestTheEnvelopeIsWhatTheLibraryWouldWrite(t *testing.T) {
	ours := signed(t, newKey(t), Version)
	var envelope dsse.Envelope
	if err := json.Unmarshal(ours, &envelope); err != nil {
		t.Fatal(err)
	}
	if theirs, _ := json.Marshal(envelope); string(theirs) != string(ours) {
		t.Errorf("got %s, want %s", ours, theirs)
	}
}

func TestAnEnvelopeThatReadsInTwoWaysIsRefused(t *testing.T) {
	key := newKey(t)
	good := string(signed(t, key, Version))
	for before, extra := range map[string][]string{
		`"payload":`:    {`"payload":"e30=",`, `"PAYLOAD":"e30=",`, `"p\u0061yload":"e30=",`},
		`"signatures":`: {`"Signatures":[],`, `"ſignatures":[],`},
		`"sig":`:        {`"sig":"",`, `"SIG":"",`},
	} {
		for _, text := range extra {
			changed := strings.Replace(good, before, text+before, 1)
			if _, err := Open([]byte(changed), &key.PublicKey); err == nil || !strings.Contains(err.Error(), "the envelope is not as") {
				t.Errorf("%s: got %v", text, err)
			}
		}
	}
}

func TestASignedStatementThatReadsInTwoWaysIsRefused(t *testing.T) {
	key := newKey(t)
	good, _ := json.Marshal(statementOf(Run{Version: Version, Commit: "c0ffee"}))
	for before, text := range map[string]string{`"predicate":`: `"Predicate":{},`, `"commit":`: `"commit":"decaf",`, `"qualifies":`: `"QUALIFIES":true,`} {
		data, _ := seal([]byte(strings.Replace(string(good), before, text+before, 1)), key)
		if _, err := Open(data, &key.PublicKey); err == nil || !strings.Contains(err.Error(), "the statement is not as") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAnImageThatARolloutBeganOnIsNoSubject(t *testing.T) {
	run := Run{Images: []Image{{Repository: "app", Digest: "sha256:new", Origin: Built}, {Repository: "app", Digest: "sha256:old", Origin: Earlier}}}
	if subjects := statementOf(run).Subject; len(subjects) != 2 || subjects[1].Digest.SHA256 != "new" {
		t.Errorf("got %v", subjects)
	}
}
