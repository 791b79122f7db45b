package contract

import (
	"encoding"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/strictyaml"
	"github.com/shakedown/shakedown/scenarios"
)

// listed is the value of a member of a list whose order means nothing. The member itself ends the key.
const listed = "listed"

// setSeparator joins the members of a set, which is one term so that a set of one has the digest of its only member.
const setSeparator = ", "

func (c Contract) addDocument(root any, prefix ...string) {
	strictyaml.Walk(root, func(p strictyaml.Place) bool {
		at := slices.Concat(prefix, p.Path)
		if patch, isPatch := p.Value.Interface().(scenarios.Patch); isPatch {
			// What a patch says counts, and the name of its file does not.
			c.Terms[key(append(at, "patch")...)] = spellPatch(patch.Patch)
			c.addDocument(patch.Target, append(at, "target")...)
			return false
		}
		value, isLeaf := spell(p)
		switch {
		case !isLeaf:
			return true
		case len(p.Path) == 1 && p.Path[0] == "version":
		case p.Tag.Get("order") == "any":
			at[len(at)-1] = value
			c.Terms[key(at...)] = listed
		default:
			c.Terms[key(at...)] = value
			if usual, has := p.Tag.Lookup("default"); has && usual == value {
				c.defaulted[key(at...)] = true
			}
		}
		return false
	})
}

func spell(p strictyaml.Place) (text string, isLeaf bool) {
	switch value := p.Value.Interface().(type) {
	case scenarios.Duration:
		return spellDuration(value), true
	case scenarios.Step:
		return string(value.Kind), value == scenarios.Step{Kind: value.Kind}
	case field.Expectation:
		return spellExpectation(value), true
	case field.Value:
		return value.String(), true
	case scenarios.List[string]:
		return strings.Join(slices.Sorted(slices.Values(value)), setSeparator), p.Tag.Get("format") == "set"
	case encoding.TextMarshaler:
		return fmt.Sprint(value), true
	case string:
		return spellString(p, value), true
	}
	kind := p.Value.Kind()
	if kind == reflect.Struct || kind == reflect.Map || kind == reflect.Slice {
		return "", false
	}
	return fmt.Sprint(p.Value.Interface()), true
}

func spellString(p strictyaml.Place, text string) string {
	switch format := p.Tag.Get("format"); {
	case format == "cel":
		return spellCEL(text)
	case format == "path":
		return path.Clean(text)
	case p.Tag.Get("json") == "hypothesis":
		return norm.NFC.String(strings.Join(strings.Fields(text), " "))
	case p.Tag.Get("json") == "run", p.Tag.Get("json") == "command,omitempty":
		return strings.TrimRight(text, "\n")
	}
	return text
}

func spellDuration(d scenarios.Duration) string {
	text := d.String()
	for _, whole := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, whole) {
			text = text[:len(text)-2]
		}
	}
	return text
}

func spellExpectation(e field.Expectation) string {
	if e.SubsetOf != nil {
		e.SubsetOf = slices.Clone(e.SubsetOf)
		slices.SortFunc(e.SubsetOf, func(a, b field.Value) int { return strings.Compare(a.String(), b.String()) })
		e.SubsetOf = slices.CompactFunc(e.SubsetOf, field.Value.Equal)
	}
	return asJSON(e)
}

var (
	celToken = regexp.MustCompile(`(?s)//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[0-9.]+[eE][-+][0-9]+|[\w.]+|[<>=!]=|&&|\|\||\S`)
	// celExotic finds raw, byte and triple-quoted literals and quoted names, which celToken would cut wrongly.
	celExotic = regexp.MustCompile("`|\"\"\"|'''|(^|[^\\w\"'])[rRbB]{1,2}[\"']")
)

// spellCEL drops comments, and fixes spacing and quotes. CEL's own printer would tie every digest to the
// version of that library.
func spellCEL(source string) string {
	if celExotic.MatchString(source) {
		return strings.TrimSpace(source)
	}
	var text strings.Builder
	previous := "("
	for _, token := range celToken.FindAllString(source, -1) {
		if strings.HasPrefix(token, "//") {
			continue
		}
		if token[0] == '\'' && !strings.ContainsAny(token, `"\`) {
			token = `"` + token[1:len(token)-1] + `"`
		}
		opens := (token == "(" || token == "[") && previous != "in" && celOperand.MatchString(previous)
		if !opens && !strings.ContainsAny(token[:1], ".,)]}") && !strings.ContainsAny(previous[len(previous)-1:], ".([{!") {
			text.WriteByte(' ')
		}
		text.WriteString(token)
		previous = token
	}
	return text.String()
}

var (
	celOperand     = regexp.MustCompile(`[\w)\]]$`)
	patchSeparator = regexp.MustCompile(`(?m)^(?:---|\.\.\.)(?:\s|$)`)
)

func spellPatch(text string) string {
	var documents []string
	for _, part := range patchSeparator.Split(text, -1) {
		value, err := field.Parse([]byte(part))
		if err != nil {
			if converted, convertErr := yaml.YAMLToJSON([]byte(part)); convertErr == nil {
				value, err = field.Parse(converted)
			}
		}
		if err != nil {
			return text
		}
		if value.Native() != nil {
			documents = append(documents, value.String())
		}
	}
	return strings.Join(documents, " --- ")
}
