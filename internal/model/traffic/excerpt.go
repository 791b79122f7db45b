package traffic

import (
	"cmp"
	"slices"
	"strings"
)

const (
	mostLines = 48
	// A kind is chatter, such as a poll or what a probe causes, if it comes this often and is spread over most of the record.
	chatterCount = 8
)

// excerpt picks the exchanges around the faults and the first duplicate. It leaves out chatter, and folds retries.
func (r Record) excerpt(reading Reading) []Line {
	chatter, calls := r.chatter(), map[key]int{}
	var lines []Line
	// usual holds each outcome that a kind of chatter has had, and latest the line of each pod's last exchange.
	type outcome struct {
		key
		outcome, fault string
	}
	usual, latest := map[outcome]bool{}, map[string]int{}
	for _, x := range r.Exchanges {
		calls[x.key()]++
		o := outcome{x.key(), x.Outcome, x.Fault}
		novel := !usual[o] && calls[x.key()] > 1 && (x.Outcome != "" || x.Fault != "")
		if usual[o] = true; chatter[x.key()] && !x.Gated && !novel {
			continue
		}
		line := x.line(reading, calls[x.key()])
		if i, has := latest[x.Caller]; has && lines[i].isRepeatedBy(line) {
			lines[i].More++
			continue
		}
		latest[x.Caller], lines = len(lines), append(lines, line)
	}
	return nearest(lines, r.anchors(lines, reading))
}

func (r Record) chatter() map[key]bool {
	alike, chatter := map[key][]Exchange{}, map[key]bool{}
	for _, x := range r.Exchanges {
		alike[x.key()] = append(alike[x.key()], x)
	}
	for k, all := range alike {
		failing := all[0].Verb == Connect || all[0].Verb == Lookup
		chatter[k] = len(all) >= chatterCount && 2*span(all) > span(r.Exchanges) && !strings.HasPrefix(k.to, "witness/") && !failing
	}
	return chatter
}

func (x Exchange) line(reading Reading, call int) Line {
	return Line{
		At: x.At.Sub(reading.Origin).Milliseconds(), Took: x.Took.Milliseconds(), From: x.From, To: x.To, Caller: x.Caller, Callee: x.Callee,
		Protocol: x.Protocol, Verb: x.Verb, Summary: reading.Hash(x.Summary), Call: call, Outcome: x.Outcome, OneWay: x.OneWay,
		Fault: x.Fault, Cut: x.Cut, Gated: x.Gated, AtRequest: x.AtRequest, Identity: x.Identity, Duplicate: x.Duplicate,
	}
}

func (l Line) isRepeatedBy(next Line) bool {
	next.At, next.Took, next.Call, next.More = l.At, l.Took, l.Call, l.More
	return next == l
}

// anchors are the places of the lines that matter most.
func (r Record) anchors(lines []Line, reading Reading) []int {
	anchors := []int{len(lines) - 1}
	add := func(is func(Line) bool) {
		if i := slices.IndexFunc(lines, is); i >= 0 {
			anchors = append(anchors, i)
		}
	}
	for _, mark := range r.Marks {
		add(func(l Line) bool { return mark.Injects && l.At >= mark.At.Sub(reading.Origin).Milliseconds() })
	}
	for i, l := range lines {
		if l.Gated {
			anchors = append(anchors, i)
		}
	}
	add(func(l Line) bool { return l.Fault != "" })
	add(func(l Line) bool { return l.To == DNS || l.To == Outside })
	if i := slices.IndexFunc(lines, func(l Line) bool { return l.Duplicate }); i >= 0 {
		anchors = append(anchors, i)
		add(func(l Line) bool { return l.To == lines[i].To && l.Identity == lines[i].Identity })
	}
	return anchors
}

// nearest keeps the lines that are closest to an anchor, in their order.
func nearest(lines []Line, anchors []int) (kept []Line) {
	places, distances := make([]int, len(lines)), make([]int, len(lines))
	for i := range lines {
		places[i], distances[i] = i, len(lines)
		for _, anchor := range anchors {
			distances[i] = min(distances[i], max(i-anchor, anchor-i))
		}
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(distances[a], distances[b]) })
	for _, i := range slices.Sorted(slices.Values(places[:min(len(places), mostLines)])) {
		kept = append(kept, lines[i])
	}
	return kept
}
