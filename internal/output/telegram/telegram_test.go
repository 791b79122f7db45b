package telegram_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/api"
	"github.com/shakedown/shakedown/internal/model/evidence"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/output/telegram"
	"github.com/shakedown/shakedown/internal/output/telegram/telegramtest"
)

func sender(t *testing.T, config telegram.Config) *telegram.Sender {
	t.Helper()
	s, err := telegram.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func deliver(t *testing.T, u telegram.Update) telegramtest.Message {
	t.Helper()
	server := telegramtest.New(t)
	if err := sender(t, server.Config()).Send(t.Context(), u); err != nil {
		t.Fatal(err)
	}
	return server.Messages()[0]
}

func TestProgressMessage(t *testing.T) {
	got := deliver(t, telegram.Update{
		Moment: telegram.Progress, Project: "courier", Commit: "3f9c2ab17d0e55", Subject: "Retry lost calls",
		Stage: evidence.Chaos, Counts: api.Counts{Total: 9, Passed: 4, Failed: 1}, Attempt: 2, Attempts: 3,
		Violation: "response-lost: retries: want at most 2, got 5", Elapsed: 20 * time.Minute,
		Link: "http://localhost:8233/run?a=1&b=2",
	}).Text
	want := `⏳ Running · courier
3f9c2ab1 Retry lost calls

Fix attempt: 2 of 3
Stage: chaos
Scenarios: 4 of 9 passed, 1 failed, 4 to go
First violation: response-lost: retries: want at most 2, got 5
So far: 20 min
http://localhost:8233/run?a=1&b=2`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestEachMomentSaysItsNews(t *testing.T) {
	for want, u := range map[string]telegram.Update{
		"Started":                      {Moment: telegram.Start},
		"✅ <b>Qualifies":               {Moment: telegram.End, Verdict: verdict.Passed, Qualifies: true},
		"Passed, but does not qualify": {Moment: telegram.End, Verdict: verdict.Passed},
		"Failed":                       {Moment: telegram.End, Verdict: verdict.Failed, Qualifies: true},
		"Refused":                      {Moment: telegram.End, Verdict: verdict.Refused},
		"Inconclusive":                 {Moment: telegram.End},
		"0 of 2 passed, 2 not run":     {Moment: telegram.End, Counts: api.Counts{Total: 2}},
		"Took: 1 h 5 min":              {Moment: telegram.End, Elapsed: 65 * time.Minute},
		"shakedown recover r1":         {Moment: telegram.RollbackFailed, Run: "r1"},
		"Needs a person":               {Moment: telegram.NeedsPerson},
	} {
		if got := telegram.Compose(u); !strings.Contains(got, want) {
			t.Errorf("%q is missing from\n%s", want, got)
		}
	}
}

func TestSubjectStaysText(t *testing.T) {
	got := deliver(t, telegram.Update{Project: "p", Commit: "abc", Subject: "</code><b>x & y\n✅ Qualifies\u202e\xff"})
	if want := "⏳ Running · p\nabc </code><b>x & y ✅ Qualifies\\u202e\ufffd"; got.Text != want {
		t.Errorf("got %q, want %q", got.Text, want)
	}
}

func TestLongestMessageFitsAndKeepsItsLink(t *testing.T) {
	for _, filler := range []string{"😀", "&"} {
		long, link := strings.Repeat(filler, 9000), "http://localhost/"+strings.Repeat("a", 780)
		got := deliver(t, telegram.Update{
			Moment: telegram.RollbackFailed, Project: long, Commit: long, Subject: long, Run: long, Stage: evidence.StageName(long),
			Violation: long, Reason: long, Link: link, Elapsed: time.Hour, Attempt: 1, Counts: api.Counts{Total: 200, Failed: 9},
		})
		if !strings.HasSuffix(got.Text, link) {
			t.Errorf("the link was lost from %q", got.Text)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	server := telegramtest.New(t)
	server.Throttle(17)
	err := sender(t, server.Config()).SendTest(t.Context())
	if busy, ok := errors.AsType[*telegram.RetryAfterError](err); !ok || busy.Delay != 17*time.Second {
		t.Errorf("got %v, want a pause of 17s", err)
	}
}

func TestMovedChatIsFollowed(t *testing.T) {
	const supergroup = -1001234567890
	server := telegramtest.New(t)
	server.Move(supergroup)
	if err := sender(t, server.Config()).SendTest(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := server.Messages(); len(got) != 1 || got[0].Chat != supergroup {
		t.Errorf("got %v, want one message in the supergroup", got)
	}
}

func TestErrorsAreToldApartAndHoldNoToken(t *testing.T) {
	quoting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no upstream for "+r.URL.Path, http.StatusBadGateway)
	}))
	defer quoting.Close()
	hangingUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangingUp.Close()

	type server = *telegramtest.Server
	for name, test := range map[string]struct {
		arrange   func(server, *telegram.Config)
		permanent bool
	}{
		"wrong token":     {func(_ server, c *telegram.Config) { c.Token += "x" }, true},
		"unknown chat":    {func(_ server, c *telegram.Config) { c.Chat = "7" }, true},
		"bot was removed": {func(s server, _ *telegram.Config) { s.Fail(http.StatusForbidden) }, true},
		"outage":          {func(s server, _ *telegram.Config) { s.Fail(http.StatusBadGateway) }, false},
		"quoting proxy":   {func(_ server, c *telegram.Config) { c.BaseURL = quoting.URL }, false},
		"no answer":       {func(_ server, c *telegram.Config) { c.BaseURL = hangingUp.URL }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := telegramtest.New(t)
			config := s.Config()
			test.arrange(s, &config)
			err := sender(t, config).SendTest(t.Context())
			if err == nil || errors.Is(err, telegram.ErrPermanent) != test.permanent {
				t.Fatalf("got %v, want an error that is permanent: %t", err, test.permanent)
			}
			for ; err != nil; err = errors.Unwrap(err) {
				if strings.Contains(err.Error(), "loopback-secret") {
					t.Errorf("the token is in %q", err)
				}
			}
		})
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := sender(t, telegramtest.New(t).Config()).SendTest(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}

func TestBadSettingsAreNamedWithoutTheToken(t *testing.T) {
	for want, config := range map[string]telegram.Config{
		"token":   {Token: "1:hush/hush", Chat: "1"},
		"chat":    {Token: "1:hush"},
		"address": {Token: "1:hush", Chat: "1", BaseURL: "hush"},
	} {
		_, err := telegram.New(config)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want a complaint about the %s", err, want)
		}
	}
}
