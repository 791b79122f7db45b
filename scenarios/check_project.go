package scenarios

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	secretKey   = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,253}$`)
	commandName = regexp.MustCompile(`^[\pL\pN][\pL\pN\pM _.-]{0,62}$`)
)

func (c checker) checkProject() {
	p := c.project
	c.label(at("name"), p.Name)
	c.commands(at("ci"), p.CI)
	c.commands(at("e2e"), p.E2E)
	for name, image := range p.Images {
		c.image(at("images", name), &image)
		p.Images[name] = image
	}
	c.deploy(at("deploy"), &p.Deploy)
	c.secrets()
	distinct(c, at("egress"), p.Egress)
	c.ignoredHosts(at("ignore_hosts"), p.IgnoreHosts)
	distinct(c, at("workers"), p.Workers)
	for name, witness := range p.Witnesses {
		c.witness(at("witnesses", name), name, &witness)
		p.Witnesses[name] = witness
	}
	for name, link := range p.Links {
		c.label(at("links", name), name)
		c.link(at("links", name), link.From, &link.To)
		p.Links[name] = link
	}
	if len(p.Operations) == 0 {
		c.Report(at("operations"), "there is no operation to observe; add one")
	}
	for name, operation := range p.Operations {
		c.token(at("operations", name), name)
		c.operation(at("operations", name), operation)
	}
	if p.Converge != nil {
		c.converge(at("converge"), *p.Converge)
	}
	if p.Explore != nil {
		c.explore(at("explore"), p.Explore)
	}
	if len(p.Scenarios) == 0 {
		c.Report(at("scenarios"), "there are no scenarios, so nothing could pass; give a pattern, such as scenarios/*.yaml")
	}
}

func (c checker) ignoredHosts(at path, hosts []string) {
	for i, host := range hosts {
		if hosts[i] = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(host)), "."); !subdomain.MatchString(strings.TrimPrefix(hosts[i], "*.")) {
			c.Report(at.Item(i), "%q is not a host; write a name such as sentry.io or *.sentry.io, or an IPv4 address, with no scheme or port", host)
		}
	}
	distinct(c, at, hosts)
}

// link also gives a workload in `to` its one spelling.
func (c checker) link(at path, from []Workload, to *Address) {
	distinct(c, at.To("from"), from)
	if len(from) == 0 {
		c.Report(at.To("from"), "no workload uses the link; name one, such as deployment/worker")
	}
	if workload, is := to.Workload(); is {
		to.Host = workload.String()
	}
}

func (c checker) commands(at path, commands []Command) {
	titles := make([]string, len(commands))
	for i, command := range commands {
		titles[i] = command.Name
		if !commandName.MatchString(command.Name) {
			c.Report(at.Item(i).To("name"), "%q is not a usable name; use at most 63 letters, digits, spaces, dots, hyphens and underscores", command.Name)
		}
		c.text(at.Item(i).To("run"), command.Run)
		c.positive(at.Item(i).To("timeout"), command.Timeout)
		for j, test := range command.Tests {
			c.text(at.Item(i).To("tests").Item(j), test)
		}
		distinct(c, at.Item(i).To("tests"), command.Tests)
	}
	distinct(c, at, titles)
}

func (c checker) image(at path, image *Image) {
	c.oneOf(at, map[string]bool{"go": image.Go != "", "command": image.Command != "", "dockerfile": image.Dockerfile != "", "ref": image.Ref != ""})
	c.onlyWith(at, "command", image.Command != "", "inputs")
	c.onlyWith(at, "dockerfile", image.Dockerfile != "", "context", "target", "args")
	if image.Dockerfile != "" {
		image.Context = cmp.Or(image.Context, ".")
	}
}

func (c checker) deploy(at path, deploy *Deploy) {
	if len(deploy.Sources) == 0 {
		c.Report(at.To("sources"), "there is nothing to deploy; add a source, such as {manifests: deploy}")
	}
	for i, source := range deploy.Sources {
		place := at.To("sources").Item(i)
		c.oneOf(place, map[string]bool{"manifests": source.Manifests != "", "kustomize": source.Kustomize != "", "helm": source.Helm != nil, "compose": source.Compose != nil})
		if source.Compose != nil && len(source.Compose.Files) == 0 {
			c.Report(place.To("compose"), "there is no file; name one, such as compose.yaml")
		}
		if helm := source.Helm; helm != nil {
			c.text(place.To("helm", "chart"), helm.Chart)
			if helm.Release != "" {
				c.label(place.To("helm", "release"), helm.Release)
			}
			helm.Release = cmp.Or(helm.Release, c.project.Name)
			deploy.Namespace = cmp.Or(deploy.Namespace, "default")
		}
	}
	if deploy.Namespace != "" && !hostLabel.MatchString(deploy.Namespace) {
		c.Report(at.To("namespace"), "%q is not a namespace's name; write it as the manifests do", deploy.Namespace)
	}
	for i, namespace := range deploy.Fold {
		if !hostLabel.MatchString(namespace) || namespace == deploy.Namespace {
			c.Report(at.To("fold").Item(i), "%q is not another namespace's name; write it as the manifests do", namespace)
		}
	}
	distinct(c, at.To("fold"), deploy.Fold)
	c.onlyWith(at, "namespace", deploy.Namespace != "", "fold")
	for i, object := range deploy.Exclude {
		if kind, name, _ := strings.Cut(object, "/"); kind == "" || name == "" {
			c.Report(at.To("exclude").Item(i), "%q is not an object; write kind/name, such as deployment/loadgen", object)
		}
	}
	c.patches(at.To("patches"), deploy.Patches)
	c.positive(at.To("timeout"), deploy.Timeout)
}

func (c checker) patches(at path, patches []Patch) {
	for i, patch := range patches {
		c.oneOf(at.Item(i), map[string]bool{"path": patch.Path != "", "patch": patch.Patch != ""})
	}
}

func (c checker) secrets() {
	for name, keys := range c.project.Secrets {
		if !subdomain.MatchString(name) {
			c.Report(at("secrets", name), "%q cannot name a Secret; use a-z, 0-9, hyphens and dots", name)
		}
		if len(keys) == 0 {
			c.Report(at("secrets", name), "the Secret has no keys; add one, such as {password: generate}")
		}
		for key := range keys {
			if !secretKey.MatchString(key) {
				c.Report(at("secrets", name, key), "%q cannot be a Secret's key; use letters, digits, dots, hyphens and underscores", key)
			}
			if operator := at("secrets", name, key, "operator"); c.Has(operator) {
				c.text(operator, keys[key].Operator)
			}
		}
	}
}
