package contract

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

func newReviewer(t testing.TB, name string, seed byte, projects ...string) (Reviewer, ssh.Signer) {
	t.Helper()
	signer, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	return Reviewer{Name: name, Key: string(ssh.MarshalAuthorizedKey(signer.PublicKey())), Projects: projects}, signer
}

func lockOf(t testing.TB, c Contract, serial int, signer ssh.Signer) string {
	t.Helper()
	body, err := c.Body(serial)
	if err != nil {
		t.Fatal(err)
	}
	signature, err := Sign(body, signer)
	if err != nil {
		t.Fatal(err)
	}
	return string(body) + string(signature)
}

func named(name string) Contract { return New(scenarios.Project{Name: name}, nil, nil, nil) }

func TestCheck(t *testing.T) {
	ada, adaKey := newReviewer(t, "ada", 1)
	bo, boKey := newReviewer(t, "bo", 2, "blog")
	_, strangerKey := newReviewer(t, "stranger", 3)
	shop, reviewers := named("shop"), []Reviewer{{Name: "typo", Key: "?"}, bo, ada}
	good := lockOf(t, shop, 4, adaKey)

	for _, text := range []string{good, "\ufeff" + strings.ReplaceAll(good, "\n", "\r\n")} {
		review, findings := Check([]byte(text), shop, reviewers, 4)
		if want := (Review{"ada", ssh.FingerprintSHA256(adaKey.PublicKey()), 4}); review != want || findings != nil {
			t.Errorf("want %v, got %v, %v", want, review, findings)
		}
	}
	other := New(scenarios.Project{Name: "shop", Protected: []string{"e2e"}}, nil, nil, nil)
	for _, c := range [][2]string{
		{"", "contract_unreviewed: there is no shakedown.lock"},
		{"{}", "contract_unreviewed: shakedown.lock does not count: it is not a lock"},
		{good[:strings.Index(good, "-----")], "it is not signed"},
		{good[:len(good)-40], "its signature cannot be read"},
		{good + "more", "its signature cannot be read"},
		{strings.Replace(good, `"serial": 4`, `"serial": 5`, 1), "its signature does not match its content"},
		{strings.Replace(good, `"version": 2`, `"version": 3`, 1), "newer than this program reads; upgrade shakedown"},
		{lockOf(t, shop, 4, strangerKey), "which the operator's settings do not trust"},
		{lockOf(t, shop, 4, boKey), "do not trust for this project"},
		{lockOf(t, named("blog"), 4, boKey), "contract_unreviewed: shakedown.lock belongs to the project blog, and this is shop"},
		{lockOf(t, shop, 3, adaKey), "lock_outdated: shakedown.lock: want serial 4 or later, got serial 3"},
		{lockOf(t, other, 4, adaKey), "contract_changed: project > protected > e2e: removed since the review, and weaker"},
	} {
		review, findings := Check([]byte(c[0]), shop, reviewers, 4)
		if review != (Review{}) || findings.Verdict() != verdict.Refused || !strings.Contains(fmt.Sprint(findings), c[1]) {
			t.Errorf("want %s\ngot  %v, %v", c[1], review, findings)
		}
	}
}

func TestFindingsQuoteNoValue(t *testing.T) {
	with := func(value string) Contract {
		probe := scenarios.Probe{HTTP: &scenarios.HTTPProbe{URL: "http://api/" + value, Headers: map[string]string{"Key": value}}}
		env := map[scenarios.Workload]map[string]string{{Kind: "Deployment", Name: "a"}: {"TOKEN": value}}
		return New(scenarios.Project{
			Name: "shop", CI: []scenarios.Command{{Name: "unit", Run: value}}, Egress: []scenarios.Address{{Host: value, Port: 443}},
			Operations: map[string]scenarios.Operation{"job": {Start: []scenarios.Probe{probe}}},
		}, []scenarios.Scenario{{Name: "s", Variant: scenarios.Variant{Env: env}}}, nil, nil)
	}
	ada, key := newReviewer(t, "ada", 1)
	_, findings := Check([]byte(lockOf(t, with("canary-old"), 1, key)), with("canary-new"), []Reviewer{ada}, 0)
	if text := fmt.Sprint(findings); len(findings) != 6 || strings.Contains(text, "canary") || !strings.Contains(text, "http > url: changed") {
		t.Errorf("got %s", text)
	}
}

func TestFindingsAreBounded(t *testing.T) {
	var many []File
	for i := range 500 {
		many = append(many, Regular(fmt.Sprint(i), nil, false))
	}
	ada, key := newReviewer(t, "ada", 1)
	_, findings := Check([]byte(lockOf(t, named("shop"), 1, key)), New(scenarios.Project{Name: "shop"}, nil, nil, many), []Reviewer{ada}, 0)
	if len(findings) != 21 || !strings.HasPrefix(findings[20].Detail, "480 more changes") {
		t.Errorf("got %v", findings)
	}
}

func FuzzCheck(f *testing.F) {
	ada, key := newReviewer(f, "ada", 1)
	f.Add([]byte(lockOf(f, named("shop"), 4, key)))
	f.Fuzz(func(t *testing.T, lock []byte) {
		if review, findings := Check(lock, named("shop"), []Reviewer{ada}, 0); findings == nil && review.Serial != 4 {
			t.Errorf("accepted a review that nobody signed: %v", review)
		}
	})
}
