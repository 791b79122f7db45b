package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/candidate/render"
	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/scenarios"
)

// A deployment is a way that renders.
type deployment struct {
	way
	objects manifest.Objects
	images  []image
}

// built counts the repository's builds that it runs.
func (d deployment) built() int {
	recipes := each(d.images, func(i image) string { return i.Recipe })
	return len(slices.Compact(slices.Sorted(slices.Values(append(recipes, ""))))) - 1
}

var errNoWorkload = errors.New("holds no Deployment, StatefulSet or DaemonSet")

func (r *repository) render(ctx context.Context, w way) (d deployment, _ error) {
	for _, source := range w {
		namespace := ""
		if source.Helm != nil {
			source.Helm.Release, namespace = r.name, "default"
		}
		objects, err := render.Source(ctx, r.Tree, source, namespace)
		if err != nil && source.Helm != nil && len(source.Helm.Values) == 0 && !errors.Is(err, render.ErrUnavailable) {
			objects, err = r.renderWithValues(ctx, source.Helm, err)
		}
		if err != nil {
			return d, fmt.Errorf("%s: %w", describeSource(source), err)
		}
		d.way, d.objects = append(d.way, source), append(d.objects, objects...)
	}
	if len(d.objects.Workloads()) == 0 {
		return d, fmt.Errorf("%s %w", describeSource(w[0]), errNoWorkload)
	}
	return d, nil
}

// renderWithValues gives a chart the first of its own values files with which it renders.
func (r *repository) renderWithValues(ctx context.Context, chart *scenarios.Helm, failure error) ([]manifest.Object, error) {
	for _, name := range r.valuesFor(chart.Chart) {
		chart.Values = []string{name}
		if objects, err := render.Source(ctx, r.Tree, scenarios.Source{Helm: chart}, "default"); err == nil {
			return objects, nil
		}
	}
	chart.Values = nil
	return nil, fmt.Errorf("%w; name a file of them with --values", failure)
}

func (r *repository) renderAll(ctx context.Context, ways []way) (usable []deployment, failures []error) {
	all, errs := make([]deployment, len(ways)), make([]error, len(ways))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, w := range ways {
		group.Go(func() error { all[i], errs[i] = r.render(ctx, w); return nil })
	}
	_ = group.Wait() // the errors are in errs
	for i, err := range errs {
		if err != nil {
			failures = append(failures, err)
		} else {
			usable = append(usable, all[i])
		}
	}
	return usable, failures
}

func word(alternatives string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[/._-])(` + alternatives + `)($|[/._-])`)
}

var (
	// sideline matches the places of what is not the application as it ships.
	sideline   = word(`tests?|testing|e2e|ci|examples?|samples?|extras?|docs?|hack|contrib|addons|load|loadtest|bench|benchmarks?|fixtures`)
	production = word(`prod|production`)
	workbench  = word(`dev|development|local|debug|override`)
)

// rank puts the main deployment first.
func rank(all []deployment, skaffolded []string) {
	most := 0
	for _, d := range all {
		if !sideline.MatchString(d.place()) {
			most = max(most, d.built())
		}
	}
	// A base is only a part of the overlay for production.
	isBase := func(d deployment) bool {
		return slices.ContainsFunc(all, func(other deployment) bool {
			return other.place() != d.place() && production.MatchString(other.place()) &&
				slices.ContainsFunc(other.objects, func(o manifest.Object) bool { return isBelow(o.File, d.place()) })
		})
	}
	merits := map[string][]bool{}
	for _, d := range all {
		merits[d.place()] = []bool{
			!sideline.MatchString(d.place()), 2*d.built() >= most && (most == 0 || d.built() > 0),
			// Where there are both, Compose is for the developer's machine.
			d.way[0].Compose == nil, slices.Contains(skaffolded, d.place()), !isBase(d),
		}
	}
	slices.SortStableFunc(all, func(a, b deployment) int {
		aPlace, bPlace := a.place(), b.place()
		return cmp.Or(
			slices.CompareFunc(merits[aPlace], merits[bPlace], first),
			first(!workbench.MatchString(aPlace) || a.built() > 0 && b.built() == 0, !workbench.MatchString(bPlace) || b.built() > 0 && a.built() == 0),
			cmp.Compare(b.built(), a.built()),
			cmp.Compare(strings.Count(aPlace, "/"), strings.Count(bPlace, "/")),
			first(slices.Contains(mainComposeFiles, path.Base(aPlace)), slices.Contains(mainComposeFiles, path.Base(bPlace))),
			first(production.MatchString(aPlace), production.MatchString(bPlace)),
			cmp.Compare(len(b.objects.Workloads()), len(a.objects.Workloads())),
		)
	})
}

// choose renders what the user named, or else all that the repository has. The first is the one to take.
func (r *repository) choose(ctx context.Context, asked Request) (ranked []deployment, failures []error, _ error) {
	ways := r.ways()
	all, failures := r.renderAll(ctx, slices.DeleteFunc(slices.Clone(ways), func(w way) bool {
		return w[0].Compose == nil && (len(asked.Sources) > 0 || w[0].Helm != nil && len(asked.Values) > 0)
	}))
	builds := r.builds(all)
	if wanted, err := asked.ways(r, ways); err != nil {
		return nil, nil, err
	} else if len(wanted) > 0 {
		if all, failures = r.renderAll(ctx, wanted); len(all) == 0 {
			return nil, nil, errors.Join(failures...)
		}
	}
	if i := slices.IndexFunc(failures, func(err error) bool { return errors.Is(err, render.ErrUnavailable) }); len(all) == 0 && i >= 0 {
		return nil, nil, failures[i]
	} else if len(all) == 0 {
		none := errors.New("found nothing to deploy; name the application's manifests with --manifests, --kustomize, --helm or --compose")
		return nil, nil, errors.Join(append([]error{none}, failures...)...)
	}
	for i := range all {
		all[i].images = r.pair(all[i].objects, builds)
	}
	rank(all, r.skaffoldedPlaces())
	return all, failures, nil
}

// ways narrows what was found to what the user asked for. It is empty if that was nothing.
func (asked Request) ways(r *repository, found []way) (wanted []way, _ error) {
	if len(asked.Sources) > 0 {
		found = []way{asked.Sources}
	}
	for _, w := range found {
		takesValues := false
		for i, source := range w {
			if source.Helm != nil && len(asked.Values) > 0 {
				source.Helm.Values, takesValues = asked.Values, true
			} else if source.Compose != nil && len(asked.Sources) > 0 {
				w[i] = r.composeSource(source.Compose.Files...)
			}
		}
		if takesValues || len(asked.Values) == 0 && len(asked.Sources) > 0 {
			wanted = append(wanted, w)
		}
	}
	if len(asked.Values) > 0 && len(wanted) == 0 {
		return nil, errors.New("--values is for a chart, and there is none; name it with --helm")
	}
	return wanted, nil
}
