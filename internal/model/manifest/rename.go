package manifest

import (
	"encoding/base64"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A renamer replaces the sources' namespace with the experiment's, in the host names of an application's configuration.
type renamer struct {
	from, to string
	services map[string]bool
}

var dottedName = regexp.MustCompile(`[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+`)

func newRenamer(objects Objects, inst Instrumentation) renamer {
	r := renamer{from: inst.Project.Deploy.Namespace, to: inst.Namespace, services: map[string]bool{}}
	for _, service := range objects.Services() {
		r.services[service.Name] = true
	}
	for name := range inst.Project.Witnesses {
		r.services[name] = true
	}
	return r
}

// text renames NAME.from.svc anywhere, and SERVICE.from where the name ends there.
func (r renamer) text(text string) string {
	if r.from == "" {
		return text
	}
	return dottedName.ReplaceAllStringFunc(text, func(name string) string {
		parts := strings.Split(name, ".")
		for i, part := range parts {
			last := i == len(parts)-1
			if part == r.from && (last && r.services[parts[i-1]] || !last && parts[i+1] == "svc") {
				parts[i] = r.to
			}
		}
		return strings.Join(parts, ".")
	})
}

func (r renamer) container(c *corev1.Container) {
	for _, words := range [][]string{c.Command, c.Args} {
		for i := range words {
			words[i] = r.text(words[i])
		}
	}
	for i := range c.Env {
		c.Env[i].Value = r.text(c.Env[i].Value)
	}
}

// data renames in the values of a ConfigMap or a Secret.
func (r renamer) data(o Object) {
	for _, field := range []string{"data", "stringData"} {
		values, _ := o.Object[field].(map[string]any)
		for key, value := range values {
			text, ok := value.(string)
			if !ok {
				continue
			}
			if !o.is("Secret") || field == "stringData" {
				values[key] = r.text(text)
			} else if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
				values[key] = base64.StdEncoding.EncodeToString([]byte(r.text(string(plain))))
			}
		}
	}
}
