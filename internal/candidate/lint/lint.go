// Package lint finds, with no cluster, what would keep an application's objects from being accepted or becoming ready.
package lint

import (
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// An Application is what would be deployed, and where.
type Application struct {
	Project scenarios.Project
	// Excluded objects explain a Service that is left with no pods.
	Objects, Excluded manifest.Objects
	// PodSecurity is the operator's level.
	PodSecurity string
}

// Check returns a refusal for each flaw. It expects objects that manifest.Check accepts.
func (a Application) Check() (refusals []manifest.Refusal) {
	for _, o := range a.Objects {
		flaws := Shape(o)
		if template, err := o.Template(); err == nil && len(flaws) == 0 {
			flaws = slices.Concat(a.missing(o), a.Insecure(o), Unplaceable(o), selectsOthers(o, template))
		} else if len(flaws) == 0 {
			flaws = a.selectsNothing(o)
		}
		for _, flaw := range flaws {
			refusals = append(refusals, o.Refuse(flaw))
		}
	}
	return refusals
}

func flaw(field, format string, args ...any) manifest.Flaw {
	return manifest.Flaw{Field: field, Reason: fmt.Sprintf(format, args...)}
}
