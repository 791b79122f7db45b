package scenarios

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shakedown/shakedown/internal/model/strictyaml"
)

// A Duration is written with a unit, such as 250ms.
type Duration time.Duration

// Std converts to the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return d.Std().String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if _, notBare := strconv.ParseUint(string(text), 10, 64); err != nil && notBare == nil {
		return fmt.Errorf("the duration %s has no unit; add one, such as %[1]ss or %[1]sms", text)
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration; write a number with a unit, such as 90s", text)
	}
	*d = Duration(parsed)
	return nil
}

// Bytes is an amount of memory, written as in Kubernetes: 64Mi.
type Bytes int64

var bytesForm = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)(|k|M|G|T|Ki|Mi|Gi|Ti)$`)

// String is part of a contract's digest, so it cannot use resource.Quantity, which spells 1000 as 1k.
func (b Bytes) String() string {
	unit := ""
	for _, larger := range []string{"Ki", "Mi", "Gi", "Ti"} {
		if b != 0 && b%1024 == 0 {
			b, unit = b/1024, larger
		}
	}
	return strconv.FormatInt(int64(b), 10) + unit
}

// MarshalText implements encoding.TextMarshaler.
func (b Bytes) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	// Kubernetes would also accept forms such as 64m, which means thousandths of a byte.
	if amount, err := resource.ParseQuantity(string(text)); err == nil && bytesForm.Match(text) && amount.CmpInt64(1<<53) < 0 {
		*b = Bytes(amount.Value())
		return nil
	}
	return fmt.Errorf("%q is not an amount of memory; write it as Kubernetes does, such as 64Mi, 1Gi or 0", text)
}

// Millicores are a share of processor time, written as in Kubernetes: 50m or 0.5.
type Millicores int64

// minMillicores is the least quota that the kernel takes, in its usual period.
const minMillicores = 10

func (m Millicores) String() string { return fmt.Sprintf("%dm", int64(m)) }

// MarshalText implements encoding.TextMarshaler.
func (m Millicores) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Millicores) UnmarshalText(text []byte) error {
	amount, err := resource.ParseQuantity(string(text))
	if err != nil || amount.CmpInt64(1024) > 0 || amount.MilliValue() < minMillicores {
		return fmt.Errorf("%q is not a share of processor time that the kernel can enforce; write %dm or more, as Kubernetes does", text, minMillicores)
	}
	*m = Millicores(amount.MilliValue())
	return nil
}

// A Workload is written kind/name, with any of kubectl's spellings of the kind.
type Workload struct {
	// Kind is Deployment, StatefulSet or DaemonSet.
	Kind string
	Name string
}

var workloadKinds = map[string]string{
	"deployment": "Deployment", "deployments": "Deployment", "deploy": "Deployment",
	"statefulset": "StatefulSet", "statefulsets": "StatefulSet", "sts": "StatefulSet",
	"daemonset": "DaemonSet", "daemonsets": "DaemonSet", "ds": "DaemonSet",
}

func (w Workload) String() string { return strings.ToLower(w.Kind) + "/" + w.Name }

// MarshalText implements encoding.TextMarshaler.
func (w Workload) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *Workload) UnmarshalText(text []byte) error {
	word, name, _ := strings.Cut(string(text), "/")
	kind := workloadKinds[strings.TrimSuffix(strings.ToLower(word), ".apps")]
	if kind == "" || !subdomain.MatchString(name) {
		return fmt.Errorf("%q is not a workload; write deployment/NAME, statefulset/NAME or daemonset/NAME", text)
	}
	*w = Workload{Kind: kind, Name: name}
	return nil
}

// An Address is written host:port.
type Address struct {
	Host string
	Port int
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// MarshalText implements encoding.TextMarshaler.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Address) UnmarshalText(text []byte) error {
	host, digits, _ := net.SplitHostPort(string(text))
	port, err := strconv.ParseUint(digits, 10, 16)
	if host == "" || err != nil || port == 0 {
		return fmt.Errorf("%q is not an address; write host:port, such as postgres:5432", text)
	}
	*a = Address{Host: strings.ToLower(host), Port: int(port)}
	return nil
}

// Workload returns the workload that a link's address has in place of a host, as in statefulset/etcd:2380.
func (a Address) Workload() (w Workload, is bool) {
	is = w.UnmarshalText([]byte(a.Host)) == nil
	return w, is
}

// A List may be written as its only element.
type List[T any] []T

// UnmarshalJSON implements json.Unmarshaler.
func (l *List[T]) UnmarshalJSON(text []byte) error {
	if text = bytes.TrimSpace(text); !bytes.HasPrefix(text, []byte("[")) && string(text) != "null" {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]T)(l))
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Compose) UnmarshalJSON(text []byte) error {
	type keys Compose
	if json.Unmarshal(text, &c.Files) == nil || json.Unmarshal(text, (*keys)(c)) == nil {
		return nil
	}
	return errors.New("write the name of a Compose file, or a list of them")
}

const generate = "generate"

type secretSourceKeys SecretSource

// MarshalJSON implements json.Marshaler.
func (s SecretSource) MarshalJSON() ([]byte, error) {
	if s.Operator == "" {
		return json.Marshal(generate)
	}
	return json.Marshal(secretSourceKeys(s))
}

// UnmarshalJSON implements json.Unmarshaler. Its error leaves the text out, which may be a real secret.
func (s *SecretSource) UnmarshalJSON(text []byte) error {
	*s = SecretSource{}
	var word string
	if json.Unmarshal(text, &word) == nil && word == generate || json.Unmarshal(text, (*secretSourceKeys)(s)) == nil && s.Operator != "" {
		return nil
	}
	return errors.New("a secret's value never goes in this file; write generate, or {operator: NAME}")
}

var stepWords = []string{string(StepStart), string(StepInject), string(StepRestore)}

type stepKeys Step

// MarshalJSON implements json.Marshaler.
func (s Step) MarshalJSON() ([]byte, error) {
	if s == (Step{Kind: s.Kind}) {
		return json.Marshal(s.Kind)
	}
	return json.Marshal(stepKeys(s))
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Step) UnmarshalJSON(text []byte) error {
	*s = Step{}
	var word string
	if json.Unmarshal(text, &word) == nil {
		if !slices.Contains(stepWords, word) {
			return fmt.Errorf("unknown step %q (wait, keep and do are maps, such as {wait: CEL}); %s", word, strictyaml.Suggest(word, stepWords))
		}
		s.Kind = StepKind(word)
		return nil
	}
	if json.Unmarshal(text, (*stepKeys)(s)) != nil || len(given(s.verbs())) != 1 {
		return errors.New("this is not a step; write start, inject, restore, or a map with one of those, wait, keep and do")
	}
	s.Kind = StepKind(given(s.verbs())[0])
	return nil
}

// verbs tells, for each verb, whether a step written as a map gives it.
func (s Step) verbs() map[string]bool {
	return map[string]bool{
		"start": s.Start != "", "inject": s.Inject != "", "restore": s.Restore != "", "wait": s.Wait != "", "keep": s.Keep != "", "do": s.Do != nil,
	}
}
