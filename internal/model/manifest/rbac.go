package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/shakedown/shakedown/scenarios"
)

var (
	readVerbs = []string{"get", "list", "watch"}
	// writable lists the resources that leader election and stored state need. An application that could write pods,
	// workloads or Services could lead out of the fence, or replace the objects that preflight identified.
	writable = []string{"configmaps", "events", "leases", "secrets"}
	// readableParts leaves out exec, attach, portforward and proxy, where get opens a connection.
	readableParts = []string{"", "log", "scale", "status"}
)

func checkRole(o Object) error {
	role, err := decode[rbacv1.Role](o)
	if err != nil {
		return err
	}
	for _, rule := range role.Rules {
		if slices.ContainsFunc(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs), isWildcard) {
			return errors.New("a wildcard grants ways to change what is tested; name the groups, resources and verbs")
		}
		for _, resource := range rule.Resources {
			_, part, _ := strings.Cut(resource, "/")
			for _, verb := range rule.Verbs {
				reads := slices.Contains(readVerbs, verb) && slices.Contains(readableParts, part)
				if !reads && !slices.Contains(writable, resource) {
					return fmt.Errorf("%s on %s could change what is tested or lead out of the fence; a Role may read, and write only %s",
						verb, resource, strings.Join(writable, ", "))
				}
			}
		}
	}
	return nil
}

func isWildcard(word string) bool { return strings.Contains(word, "*") }

func checkBinding(o Object, all Objects, project scenarios.Project) error {
	binding, err := decode[rbacv1.RoleBinding](o)
	if err != nil {
		return err
	}
	role := binding.RoleRef
	if role.Kind == "ClusterRole" {
		if role.Name != "view" {
			return fmt.Errorf("it binds the ClusterRole %s, and only view is known to be harmless; bind a Role", role.Name)
		}
	} else if !slices.ContainsFunc(all, func(o Object) bool { return o.is("Role") && o.GetName() == role.Name }) {
		return fmt.Errorf("it binds the Role %s, which is not in the manifests", role.Name)
	}
	for _, subject := range binding.Subjects {
		if subject.Kind != rbacv1.ServiceAccountKind || !isOurs(subject.Namespace, project) || strings.HasPrefix(subject.Name, namePrefix) {
			return fmt.Errorf("it grants rights to the %s %s, which is not one of the application's ServiceAccounts", subject.Kind, subject.Name)
		}
	}
	return nil
}
