package traffic

import (
	"slices"
	"strings"
)

// mostStrays bounds what one experiment adds to evidence.
const mostStrays = 20

// Hosts are those that a contract knows.
type Hosts struct {
	// Services have no address while none of their pods is ready, and a client then tries their bare names.
	Services []string
	// Outside holds the names and addresses of the witnesses, of the egress hosts and of those to be ignored.
	Outside []string
}

func (h Hosts) know(host string) bool {
	first, rest, _ := strings.Cut(host, ".")
	return slices.Contains(h.Services, host) || slices.Contains(h.Services, rest) || slices.Contains(h.Services, first) && strings.HasPrefix(rest, "env-") ||
		slices.ContainsFunc(h.Outside, func(known string) bool {
			domain, wild := strings.CutPrefix(known, "*")
			return host == known || strings.HasPrefix(host, known+":") || wild && strings.HasSuffix(host, domain)
		})
}

// withoutFalseStrays drops the attempts on known hosts, and the lookups in which a resolver added a search domain to a name.
func (h Hosts) withoutFalseStrays(all []Exchange) []Exchange {
	tried := map[string]bool{}
	for _, x := range all {
		if x.IsStray() {
			tried[x.Summary] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(x Exchange) bool {
		if !x.IsStray() {
			return false
		}
		for i, c := range x.Summary {
			if name := x.Summary[:i]; c == '.' && (tried[name] || slices.Contains(h.Outside, name) || strings.HasSuffix(name, ".cluster.local")) {
				return true
			}
		}
		return h.know(x.Summary)
	})
}

// strays lists those that a fault provoked first, since they are the ones that a verdict can depend on.
func (r Record) strays(reading Reading) []Stray {
	var provoked, others []Stray
	fault, seen := slices.IndexFunc(r.Marks, func(m Mark) bool { return m.Injects }), map[string]bool{}
	for _, x := range r.Exchanges {
		if !x.IsStray() || seen[x.Summary] {
			continue
		}
		seen[x.Summary] = true
		stray := Stray{From: x.From, Host: reading.Hash(x.Summary)}
		if stray.Provoked = fault >= 0 && x.At.After(r.Marks[fault].At) && !slices.Contains(r.Earlier, x.Summary); stray.Provoked {
			provoked = append(provoked, stray)
		} else {
			others = append(others, stray)
		}
	}
	all := append(provoked, others...)
	return all[:min(len(all), mostStrays)]
}
