package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shakedown/shakedown/internal/model/label"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// A Refusal says why an object, link or witness will not be deployed.
type Refusal struct {
	File   string
	Object string
	// Field may be empty.
	Field  string
	Reason string
}

// Refuse makes the object's refusal.
func (o Object) Refuse(why error) Refusal {
	flaw, _ := errors.AsType[Flaw](why)
	return Refusal{File: o.File, Object: o.String(), Field: flaw.Field, Reason: why.Error()}
}

func (r Refusal) Error() string { return r.File + ": " + r.Object + ": " + r.Reason }

// Finding converts the refusal for use in evidence.
func (r Refusal) Finding() verdict.Finding {
	return verdict.Finding{Code: verdict.ObjectRefused, Check: r.Object, Detail: r.File + ": " + r.Reason}
}

// Check returns a refusal for each object that could reach outside an experiment's namespace or escape the rig,
// and for each link that leads nowhere.
func Check(objects []Object, project scenarios.Project) []Refusal {
	var refusals []Refusal
	seen := map[string]Object{}
	for _, o := range objects {
		err := checkObject(o, objects, project)
		if first, twice := seen[o.String()]; twice && err == nil && !o.Replaces {
			err = flawf("metadata.name", "it is also defined in %s", first.File)
		}
		if err != nil {
			refusals = append(refusals, o.Refuse(err))
		}
		for _, flaw := range o.Flaws {
			refusals = append(refusals, o.Refuse(flaw))
		}
		seen[o.String()] = o
	}
	for _, name := range slices.Sorted(maps.Keys(project.Witnesses)) {
		if err := checkOwnName(name, validation.IsDNS1035Label); err != nil {
			refusals = append(refusals, refuseSetting("witness", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(project.Secrets)) {
		if err := checkOwnName(name, validation.IsDNS1123Subdomain); err != nil {
			refusals = append(refusals, refuseSetting("secret", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(project.Links)) {
		if _, err := (Instrumentation{Project: project}).Link(project.Links[name], objects); err != nil {
			refusals = append(refusals, refuseSetting("link", name, err))
		}
	}
	return refusals
}

func refuseSetting(what, name string, err error) Refusal {
	return Refusal{File: scenarios.ProjectFile, Object: what + " " + name, Reason: err.Error()}
}

var errReservedName = errors.New("names that begin with " + namePrefix + " are the harness's; choose another")

func checkOwnName(name string, validate func(string) []string) error {
	if strings.HasPrefix(name, namePrefix) {
		return errReservedName
	}
	if len(validate(name)) > 0 {
		return errors.New("it becomes a Kubernetes name; use lower-case letters, digits and hyphens, beginning with a letter")
	}
	return nil
}

func checkObject(o Object, all Objects, project scenarios.Project) error {
	_, isWitness := project.Witnesses[o.GetName()]
	_, isGenerated := project.Secrets[o.GetName()]
	switch {
	case o.kind().resource == "":
		return flawf("kind", "%s", whyNotKind(o.GetKind()))
	case o.GetName() == "":
		return errors.New("it needs a metadata.name, so that it is applied exactly once")
	case !isOurs(o.GetNamespace(), project):
		return flawf("metadata.namespace", "it is aimed at the namespace %s; if that is the application's own, name it in deploy.namespace, or a further one in deploy.fold", o.GetNamespace())
	case strings.HasPrefix(o.GetName(), namePrefix):
		return errReservedName
	case usesOurLabels(o.Object):
		return errors.New("labels and annotations under " + label.Prefix + " are the harness's; remove them")
	case o.is("Service") && isWitness:
		return errors.New("a witness answers to the same name; list this one under deploy.exclude")
	case o.is("Secret") && isGenerated:
		return errors.New("the project file makes a Secret of the same name; list this one under deploy.exclude")
	case o.is("Service"):
		return checkService(o)
	case o.is("Role"):
		return checkRole(o)
	case o.is("RoleBinding"):
		return checkBinding(o, all, project)
	case o.is("NetworkPolicy"):
		_, err := readPolicy(o, project.Deploy.Namespace)
		return err
	case o.MakesPods():
		return checkPods(o)
	}
	return nil
}

func isOurs(namespace string, project scenarios.Project) bool {
	return namespace == "" || namespace == project.Deploy.Namespace
}

// usesOurLabels searches the whole object, since a label may be a map key or the value of "key" in a selector.
func usesOurLabels(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, usesOurLabels)
	case map[string]any:
		for key, child := range value {
			if text, ok := child.(string); ok && key == "key" {
				key = text
			}
			if strings.HasPrefix(key, label.Prefix) || usesOurLabels(child) {
				return true
			}
		}
	}
	return false
}

func checkService(o Object) error {
	service, err := decode[corev1.Service](o)
	switch {
	case err != nil:
		return err
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return flawf("spec.type", "an ExternalName leads out of the namespace; exclude it, and use a witness of the same name or egress")
	case len(service.Spec.ExternalIPs) > 0:
		return flawf("spec.externalIPs", "externalIPs capture traffic from the whole cluster; remove them with a patch")
	}
	return nil
}

func checkPods(o Object) error {
	template, err := o.Template()
	if err != nil {
		return err
	}
	pod := &template.Spec
	if len(pod.Containers) == 0 {
		return errors.New("its pod template has no containers")
	}
	if pod.HostNetwork {
		return flawf(o.TemplateField("spec.hostNetwork"), "with hostNetwork its pods could be neither fenced nor observed; remove that with a patch")
	}
	for _, c := range containers(pod) {
		if _, err := Repository(c.Image); err != nil {
			return flawf(o.TemplateField("spec.containers"), "container %s: %v", c.Name, err)
		}
	}
	if account := cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount); strings.HasPrefix(account, namePrefix) {
		return fmt.Errorf("its pods use %s: %w", account, errReservedName)
	}
	return nil
}
