package traffic

import (
	"slices"
	"strings"
	"time"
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
	// What is left without the namespace is a Service, or a pod and its Service.
	local, _, _ := strings.Cut(host, ".env-")
	_, service, _ := strings.Cut(local, ".")
	return slices.Contains(h.Services, local) || slices.Contains(h.Services, service) ||
		slices.ContainsFunc(h.Outside, func(known string) bool {
			domain, wild := strings.CutPrefix(known, "*")
			return host == known || strings.HasPrefix(host, known+":") || wild && strings.HasSuffix(host, domain)
		})
}

// withoutFalseStrays drops the attempts on known hosts, and the lookups in which a resolver added a search domain to a name.
func (h Hosts) withoutFalseStrays(all []Exchange) []Exchange {
	type lookup struct{ caller, name string }
	tried := map[lookup][]time.Time{}
	for _, x := range all {
		if x.IsStray() {
			tried[lookup{x.Caller, x.Summary}] = append(tried[lookup{x.Caller, x.Summary}], x.At)
		}
	}
	// A resolver tries a name with each search domain, and then as it is. That last lookup leaves no record if it succeeds.
	extends := func(x Exchange, name, domain string) bool {
		const countryCode = 2
		resolves := strings.Contains(name, ".") && slices.Contains(h.Outside, name) && len(domain) > countryCode
		return resolves || strings.HasSuffix(name, ".cluster.local") ||
			slices.ContainsFunc(tried[lookup{x.Caller, name}], func(at time.Time) bool { return at.Sub(x.At).Abs() < time.Second })
	}
	return slices.DeleteFunc(slices.Clone(all), func(x Exchange) bool {
		for i, c := range x.Summary {
			if c == '.' && x.IsStray() && extends(x, x.Summary[:i], x.Summary[i+1:]) {
				return true
			}
		}
		return x.IsStray() && h.know(x.Summary)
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

// Strayed reports whether a fault provoked a stray.
func (d *Digest) Strayed() bool {
	return d != nil && slices.ContainsFunc(d.Strays, func(s Stray) bool { return s.Provoked })
}
