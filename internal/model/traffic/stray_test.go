package traffic

import (
	"slices"
	"testing"
	"time"
)

func TestAStrayIsAHostThatTheContractDoesNotKnow(t *testing.T) {
	record := Record{Until: at(100), Earlier: []string{"updates.example"}, Marks: []Mark{{At: at(10), Injects: true}}}
	for i, host := range []string{
		"metrics.example", "bank-fallback", "bank-fallback.corp.internal", "updates.example", "store", "store-0.store", "eu.sentry.io", "bank.example",
	} {
		record.Exchanges = append(record.Exchanges, Exchange{At: at(9).Add(time.Duration(i) * at(2).Sub(at(0))), To: DNS, Verb: Lookup, Summary: host, Outcome: NotFound})
	}
	hosts := Hosts{Services: []string{"store"}, Outside: []string{"*.sentry.io", "bank.example"}}
	got := record.Reduce(Reading{Hosts: hosts, Hash: func(s string) string { return s }}).Strays
	if want := []Stray{{Host: "bank-fallback", Provoked: true}, {Host: "metrics.example"}, {Host: "updates.example"}}; !slices.Equal(got, want) {
		t.Errorf("want %v, got %v", want, got)
	}
}
