package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/internal/model/manifest"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/internal/rig"
)

const maxConcurrentRequests = 16

// applyWave creates what pods depend on before the workloads. A pod that starts before its Secret or Service
// exists goes into back-off, or caches the failed DNS lookup.
func (n *Namespace) applyWave(ctx context.Context, wave []manifest.Object, d Deployment, enrolment rig.Enrolment) (verdict.Findings, error) {
	stored, findings, err := n.apply(ctx, slices.DeleteFunc(slices.Clone(wave), manifest.Object.MakesPods), d.Log)
	if err != nil || len(findings) > 0 {
		return findings, err
	}
	addServices(enrolment, stored)
	if err := n.enrol(ctx, d, enrolment); err != nil {
		return nil, fmt.Errorf("enrol the namespace with the rig: %w", err)
	}
	_, findings, err = n.apply(ctx, slices.DeleteFunc(slices.Clone(wave), func(o manifest.Object) bool { return !o.MakesPods() }), d.Log)
	return findings, err
}

// apply creates the candidate's objects, and has a finding for each that the API server rejects.
func (n *Namespace) apply(ctx context.Context, objects []manifest.Object, log io.Writer) (stored []manifest.Object, findings verdict.Findings, _ error) {
	stored, errs := n.createAll(ctx, objects)
	for i, err := range errs {
		if err == nil {
			continue
		}
		finding, known := rejection(objects[i], err)
		if !known {
			return nil, nil, err
		}
		if log != nil {
			_, _ = fmt.Fprintf(log, "%s: %v\n", objects[i].File, err)
		}
		findings = append(findings, finding)
	}
	return stored, findings, nil
}

// createOwn creates the harness's objects, whose rejection is never the candidate's fault.
func (n *Namespace) createOwn(ctx context.Context, objects []manifest.Object) error {
	_, errs := n.createAll(ctx, objects)
	return errors.Join(errs...)
}

// createAll returns each object as the server holds it, or its error.
func (n *Namespace) createAll(ctx context.Context, objects []manifest.Object) ([]manifest.Object, []error) {
	stored, errs := make([]manifest.Object, len(objects)), make([]error, len(objects))
	var group errgroup.Group
	group.SetLimit(maxConcurrentRequests)
	for i, o := range objects {
		group.Go(func() error {
			stored[i], errs[i] = n.create(ctx, o)
			if errs[i] != nil {
				errs[i] = fmt.Errorf("create %s: %w", o, errs[i])
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	return stored, errs
}

func (n *Namespace) create(ctx context.Context, o manifest.Object) (manifest.Object, error) {
	api := n.client.dynamic.Resource(o.Resource()).Namespace(n.Name())
	var warning error
	ctx = context.WithValue(ctx, securityWarnings{}, &warning)
	stored, err := api.Create(ctx, o.Unstructured, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	if apierrors.IsAlreadyExists(err) {
		if o.String() == "serviceaccount/default" { // the only object that is there before ours
			var patch []byte
			if patch, err = o.MarshalJSON(); err == nil {
				stored, err = api.Patch(ctx, o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
			}
		} else if stored, err = api.Get(ctx, o.GetName(), metav1.GetOptions{}); err == nil && o.Replaces {
			next := o.DeepCopy()
			next.SetResourceVersion(stored.GetResourceVersion())
			stored, err = api.Update(ctx, next, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
		}
	}
	if err != nil {
		return manifest.Object{}, err
	}
	return manifest.Object{Unstructured: stored}, warning
}

// securityWarnings drops all of the server's warnings except those from Pod Security. It is also the context key
// for the *error in which a request receives such a warning.
type securityWarnings struct{}

func (key securityWarnings) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, message string) {
	if place, wanted := ctx.Value(key).(*error); wanted && podSecurity.MatchString(message) {
		*place = errors.New(message)
	}
}

var (
	podSecurity  = regexp.MustCompile(`violates? PodSecurity "([a-z]+):`)
	unknownField = regexp.MustCompile(`unknown field "([\w.\[\]-]{1,100})"`)
)

// rejection turns a permanent API error into a finding. It names fields and never values.
func rejection(o manifest.Object, err error) (verdict.Finding, bool) {
	finding := verdict.Finding{Code: verdict.DeployFailed, Check: o.String()}
	switch level := podSecurity.FindStringSubmatch(err.Error()); {
	case level != nil:
		finding.Code = verdict.ObjectRefused
		finding.Detail = "its pods break the Pod Security level " + level[1] + ", which only the operator can lift"
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return changed("namespace/"+o.GetNamespace(), "it was deleted"), true
	case apierrors.IsNotFound(err):
		finding.Detail = "the cluster does not serve its kind as " + o.GetAPIVersion()
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "status unknown for quota"):
		return finding, false // the quota's controller has not counted yet
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsForbidden(err), apierrors.IsRequestEntityTooLargeError(err):
		finding.Detail = "the API server rejected it (" + string(apierrors.ReasonForError(err)) + ")"
		if fields := rejectedFields(err); len(fields) > 0 {
			finding.Detail += " at " + someOf(fields, 3)
		}
	default:
		return finding, false
	}
	finding.Detail = o.File + ": " + finding.Detail
	return finding, true
}

func rejectedFields(err error) []string {
	var fields []string
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			fields = append(fields, cause.Field)
		}
	}
	for _, match := range unknownField.FindAllStringSubmatch(err.Error(), -1) {
		fields = append(fields, match[1])
	}
	return slices.Compact(slices.DeleteFunc(fields, func(field string) bool { return field == "" }))
}
