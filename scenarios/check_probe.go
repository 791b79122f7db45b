package scenarios

import (
	"regexp"
	"slices"
	"time"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// A role is what a probe is used for, which decides its defaults.
type role int

const (
	acting role = iota
	starting
	observing
)

const maxRepeat = 100_000

var placeholder = regexp.MustCompile(`\$\{([^}]*)(\}?)`)

// probe checks one probe of a sequence. It may use the values saved so far, and adds its own.
func (c checker) probe(at path, p *Probe, role role, saved map[string]bool) {
	usable := append(names(saved), "unique")
	if p.Repeat != nil {
		usable, p.Repeat.IndexIsSaved = append(usable, "index"), saved["index"]
	}
	given := map[string]bool{}
	p.eachKind(func(key string, kind ProbeKind) {
		given[key] = kind != nil
		if kind != nil {
			kind.check(c, at.To(key))
			c.placeholders(at.To(key), kind, usable)
		}
	})
	c.oneOf(at, given)
	if !c.Has(at.To("timeout")) {
		p.Timeout = Duration(30 * time.Second)
		if role == observing {
			p.Timeout = Duration(3 * time.Second)
		}
	}
	c.positive(at.To("timeout"), p.Timeout)

	var answer answerSpec
	if kind := p.Kind(); kind != nil {
		answer = kind.answer()
	}
	if p.OK != "" {
		c.over(at.To("ok"), p.OK, answer.name, answer.offers)
	} else if role != observing {
		p.OK = answer.success
	}
	if p.Repeat != nil {
		c.repeat(at.To("repeat"), *p.Repeat, role)
		if c.Has(at.To("repeat", "refused")) {
			c.over(at.To("repeat", "refused"), p.Repeat.Refused, answer.name, answer.offers)
		}
		answer.name = "a stream's answer"
		answer.offers = []string{"requests", "errors", "latency_ms.p50", "latency_ms.p90", "latency_ms.p95", "latency_ms.p99", "latency_ms.max"}
		if p.Repeat.IndexIsSaved {
			answer.name = "a stream whose ${index} is a saved value"
		} else {
			answer.offers = append(answer.offers, Acknowledged, Refused, Unknown)
		}
	}
	for name, source := range p.Fields {
		c.fieldName(at.To("fields", name), name)
		c.over(at.To("fields", name), source, answer.name, answer.offers)
	}
	for name, source := range p.Save {
		if !identifier.MatchString(name) || name == "unique" || name == "secrets" {
			c.Report(at.To("save", name), "%q cannot name a saved value; use letters, digits and underscores, and neither unique nor secrets", name)
		}
		c.over(at.To("save", name), source, answer.name, answer.offers)
		saved[name] = true
	}
}

// address is like url, for a probe that names a host and a port.
func (c checker) address(at path, address Address) {
	if !isServiceName(address.Host) {
		c.Report(at, "the host %q would leave the experiment's namespace; name a Service of the application by its short name, such as db:5432", address.Host)
	}
}

func isServiceName(host string) bool {
	return hostLabel.MatchString(host) && host != "localhost" && host[0] > '9'
}

func (c checker) repeat(at path, repeat Repeat, role role) {
	if role != starting {
		c.Report(at, "only a start probe can repeat; remove this key")
	}
	if repeat.Count < 1 || repeat.Count > maxRepeat {
		c.Report(at.To("count"), "%d requests make no stream; write a count from 1 to %d", repeat.Count, maxRepeat)
	}
	c.positive(at.To("every"), repeat.Every)
}

func (c checker) placeholders(at path, kind ProbeKind, usable []string) {
	for secret, keys := range c.project.Secrets {
		for key := range keys {
			usable = append(usable, "secrets."+secret+"."+key)
		}
	}
	eachPlaceholder(at, kind, func(at path, name string, closed bool) {
		switch {
		case !closed:
			c.Report(at, "a ${ is never closed; add the }")
		case name == "index" && !slices.Contains(usable, name):
			c.Report(at, "only the requests of a stream have an ${index}; add repeat, or save a value of that name first")
		case !slices.Contains(usable, name):
			c.Report(at, "nothing before this probe saves ${%s} (for a shell variable, drop the braces); %s", name, strictyaml.Suggest(name, usable))
		}
	})
}

// eachPlaceholder visits every ${NAME} in the strings below a root.
func eachPlaceholder(at path, root any, visit func(at path, name string, closed bool)) {
	strictyaml.Walk(root, func(place strictyaml.Place) bool {
		search := func(text string) string {
			for _, use := range placeholder.FindAllStringSubmatch(text, -1) {
				visit(at.To(place.Path...), use[1], use[2] != "")
			}
			return text
		}
		switch value := place.Value.Interface().(type) {
		case string:
			search(value)
		case field.Value:
			value.MapStrings(search)
		}
		return true
	})
}
