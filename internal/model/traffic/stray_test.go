package traffic

import (
	"slices"
	"strings"
	"testing"
)

func TestAStrayIsAHostThatTheContractDoesNotKnow(t *testing.T) {
	record := Record{Until: at(1000), Earlier: []string{"updates.example"}, Marks: []Mark{{At: at(10), Injects: true}}}
	// Each line is looked up in one go, and ten seconds after the one before.
	for i, names := range []string{
		"metrics.example",
		"updates.example",
		"fallback.corp.internal fallback",
		"store.corp.internal store store-0.store store-0.store.env-1a2b.svc store.env-1a2b",
		"store.example.com",
		"eu.sentry.io bank.example.corp.internal",
		"bank.example.au",
		"bank.backup.example",
	} {
		for name := range strings.FieldsSeq(names) {
			record.Exchanges = append(record.Exchanges, Exchange{At: at(float64(10*i + 1)), To: DNS, Verb: Lookup, Summary: name, Outcome: NotFound})
		}
	}
	hosts := Hosts{Services: []string{"store"}, Outside: []string{"*.sentry.io", "bank", "bank.example"}}
	got := record.Reduce(Reading{Hosts: hosts, Hash: func(s string) string { return s }}).Strays
	want := []Stray{
		{Host: "fallback", Provoked: true}, {Host: "store.example.com", Provoked: true}, {Host: "bank.example.au", Provoked: true},
		{Host: "bank.backup.example", Provoked: true}, {Host: "metrics.example"}, {Host: "updates.example"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("want %v, got %v", want, got)
	}
}

func TestStartingUpIsNoPartOfTheWork(t *testing.T) {
	record := Record{Until: at(100)}
	for from, verb := range map[string]string{"subscriber": "SUB", "migrator": "CREATE", "worker": "INSERT"} {
		record.Exchanges = append(record.Exchanges, Exchange{At: at(1), From: from, To: "store", Verb: verb})
	}
	got := record.Reduce(Reading{Hash: hash, Unprobed: []string{"migrator", "store", "subscriber", "worker"}}).Idle
	if !slices.Equal(got, []string{"migrator", "subscriber"}) {
		t.Errorf("got %v", got)
	}
}
