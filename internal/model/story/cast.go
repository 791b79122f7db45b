package story

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/shakedown/shakedown/internal/model/traffic"
)

// castPods calls a pod by its workload's name, with a letter if that has had several. A StatefulSet's pods keep their names.
func (t teller) castPods() map[string]string {
	pods := map[string][]string{}
	add := func(workload, pod string) {
		if pod != "" && !slices.Contains(pods[workload], pod) {
			pods[workload] = append(pods[workload], pod)
		}
	}
	for _, l := range t.digest.Excerpt {
		add(l.From, l.Caller)
		add(l.To, l.Callee)
	}
	for _, f := range t.Rules.AllFaults() {
		add(f.Target, t.victim(f))
	}
	for _, c := range t.record.Crashes {
		add(c.Workload, c.Pod)
	}
	names := map[string]string{}
	for workload, all := range pods {
		for i, pod := range all {
			switch name := path.Base(workload); {
			case strings.HasPrefix(workload, "statefulset/") && len(all) > 1, workload == "":
				names[pod] = pod
			case len(all) > 1:
				names[pod] = name + "-" + letter(i)
			default:
				names[pod] = name
			}
		}
	}
	return names
}

func letter(i int) string {
	if i >= 26 {
		return strconv.Itoa(i + 1)
	}
	return string(rune('a' + i))
}

func (t teller) callee(l traffic.Line) string { return cmp.Or(t.names[l.Callee], path.Base(l.To)) }

// subject quotes an exchange if that is allowed. Otherwise a letter tells apart those that have the same ends and verb.
func (t teller) subject(k traffic.Kind) string {
	if quote := t.quotes[k.Summary]; quote != "" && (k.Verb == traffic.Connect || k.Verb == traffic.Lookup) {
		return k.Verb + " " + quote
	} else if quote != "" {
		return quote
	}
	var varieties []string
	for _, other := range slices.Concat(t.baseline, t.digest.Kinds) {
		if other.From == k.From && other.To == k.To && other.Verb == k.Verb && !slices.Contains(varieties, other.Summary) {
			varieties = append(varieties, other.Summary)
		}
	}
	verb := cmp.Or(k.Verb, k.Protocol+" data")
	if i := slices.Index(varieties, k.Summary); len(varieties) > 1 && i >= 0 {
		return fmt.Sprintf("%s (%s)", verb, letter(i))
	}
	return verb
}

func kindOf(l traffic.Line) traffic.Kind {
	return traffic.Kind{From: l.From, To: l.To, Protocol: l.Protocol, Verb: l.Verb, Summary: l.Summary}
}
