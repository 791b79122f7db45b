package search

import (
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/traffic"
	"github.com/shakedown/shakedown/scenarios"
)

// A Kind is what the exchanges that a gate cannot tell apart have in common. It names workloads and not pods, so it is
// the same whichever replica or connection has the exchange.
type Kind struct {
	From     string `json:"from"`
	To       string `json:"to"`
	Port     int    `json:"port,omitempty"`
	Protocol string `json:"protocol"`
	Verb     string `json:"verb"`
	Summary  string `json:"summary"`
	OneWay   bool   `json:"one_way,omitempty"`
}

// kindOf returns the place of an exchange's kind, and false for an exchange that no gate can hold.
func (s *Search) kindOf(x traffic.Exchange) (int, bool) {
	k := Kind{From: x.From, To: x.To, Port: x.Port, Protocol: x.Protocol, Verb: x.Verb, Summary: x.Summary, OneWay: x.OneWay}
	if !isWorkload(k.From) || !isWorkload(k.To) && k.witness() == "" || x.Verb == traffic.Connect && x.Sent == 0 {
		return 0, false
	}
	if !slices.Contains(s.Kinds, k) {
		s.Kinds = append(s.Kinds, k)
	}
	return slices.Index(s.Kinds, k), true
}

func isWorkload(name string) bool { return new(scenarios.Workload).UnmarshalText([]byte(name)) == nil }

// witness is empty where a pod answers.
func (k Kind) witness() string {
	if name, is := strings.CutPrefix(k.To, "witness/"); is {
		return name
	}
	return ""
}

func (k Kind) sameLink(other Kind) bool {
	return k.From == other.From && k.To == other.To && k.Port == other.Port
}

func (k Kind) isCall() bool { return k.witness() != "" || k.Protocol == "http" || k.Protocol == "grpc" }

func (k Kind) isDelivery() bool { return k.Verb == "MSG" || k.Verb == "MESSAGE" }

// reads lists the verbs that are known to change nothing. Any other may have an effect.
var reads = strings.Fields(`GET HEAD OPTIONS SELECT TABLE VALUES EXPLAIN FETCH BEGIN START PREPARE SUB
	MGET HGET HMGET HGETALL HLEN EXISTS LLEN LRANGE SMEMBERS SISMEMBER SCARD ZRANGE ZSCORE ZCARD XLEN XRANGE XREAD SCAN KEYS TTL PTTL TYPE`)

func (k Kind) onlyReads() bool { return slices.Contains(reads, k.Verb) }

// suspicion is how much can go wrong around an exchange. An effect outside cannot be taken back, a call to another
// service has two states to agree, and a store's write has one.
func (k Kind) suspicion() float64 {
	switch {
	case k.onlyReads():
		return 0.7
	case k.witness() != "":
		return 4
	case k.isCall():
		return 3
	}
	return 2
}
