package probe

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// outcomes maps each variable that says how a request ended to a test for an error. Their values are safe for evidence.
var outcomes = map[string]func(field.Value) bool{
	"status":    isErrorStatus,
	"exit_code": func(v field.Value) bool { return !v.Equal(field.Int(0)) },
	"code":      func(v field.Value) bool { return v.Text() != scenarios.GRPCOK },
	"sqlstate":  func(v field.Value) bool { return v.Text() != scenarios.SQLSuccess },
}

// parts lists the answer of each pod, or else the answer itself.
func parts(answer field.Set) []field.Set {
	pods, each := answer["pods"].Items()
	if !each {
		return []field.Set{answer}
	}
	all := make([]field.Set, len(pods))
	for i, pod := range pods {
		all[i], _ = pod.Entries()
	}
	return all
}

// podFailure says why the first pod that has no answer has none.
func podFailure(answer field.Set) Failure {
	for _, part := range parts(answer) {
		if reason, _ := part["error"].Native().(string); reason != "" {
			return Failure(reason)
		}
	}
	return ""
}

// isRedirect reports a redirect that was not followed: any other has been replaced by the answer behind it.
func isRedirect(status field.Value) bool {
	n, _ := status.Number()
	return n >= http.StatusMultipleChoices && n < http.StatusBadRequest && n != http.StatusNotModified
}

func isErrorStatus(status field.Value) bool {
	n, _ := status.Number()
	return n >= http.StatusBadRequest || isRedirect(status)
}

func failed(part field.Set) bool {
	for name, isError := range outcomes {
		if value, has := part[name]; has && isError(value) {
			return true
		}
	}
	return false
}

func isError(answer field.Set) bool { return slices.ContainsFunc(parts(answer), failed) }

// outcome describes an answer by its status or code alone. Of several pods, it describes one that failed.
func outcome(answer field.Set) string {
	if failure := podFailure(answer); failure != "" {
		return "an error from one pod: " + string(failure)
	}
	all := parts(answer)
	if i := slices.IndexFunc(all, failed); i >= 0 || len(all) == 1 {
		for name := range outcomes {
			if value, has := all[max(i, 0)][name]; has {
				return name + " " + value.Text()
			}
		}
	}
	return "another answer"
}

var digits = regexp.MustCompile(`\d+`)

// accept applies a probe's ok. A condition such as `status < 400` was not written with redirects in mind, so a redirect
// passes only if the condition names its status.
func accept(condition string, answer field.Set) error {
	if condition == "" {
		return nil
	}
	ok, err := expr.Eval(condition, answer)
	if misuse, isMisuse := errors.AsType[expr.Misuse](err); isMisuse {
		// The contract is at fault and the answer may be fine, so this must not count as a failed request.
		return verdict.Found(verdict.FieldUnknown, "a probe's ok cannot be decided: %v", misuse)
	} else if !ok.Equal(field.Bool(true)) {
		return Rejection{Want: condition, Got: outcome(answer)}
	}
	for _, part := range parts(answer) {
		if status := part["status"]; isRedirect(status) && !slices.Contains(digits.FindAllString(condition, -1), status.String()) {
			return Rejection{Want: "an answer, or an ok that names the redirect's status", Got: "status " + status.String() + ", a redirect that cannot be followed"}
		}
	}
	return nil
}

// fieldsOfError is fieldsOf for an error answer. It keeps the expressions that read the status or code, which are
// written with errors in mind, and those that pick a healthy pod by its name.
func fieldsOfError(sources map[string]string, answer field.Set) (field.Set, error) {
	keep := func(wanted func(source string) bool) map[string]string {
		kept := maps.Clone(sources)
		maps.DeleteFunc(kept, func(_, source string) bool { return !wanted(source) })
		return kept
	}
	if _, each := answer["pods"]; !each {
		return fieldsOf(keep(func(source string) bool {
			e, err := expr.Compile(source)
			return err == nil && slices.ContainsFunc(e.Reads(), func(read string) bool { return outcomes[read] != nil })
		}), answer)
	}
	// A pod is read through a loop variable. An expression reads one of its keys if it has no value without that key.
	needs := func(keys ...string) func(string) bool {
		lacking := withPods(answer, func(pod field.Set) {
			maps.DeleteFunc(pod, func(key string, _ field.Value) bool { return slices.Contains(keys, key) })
		})
		return func(source string) bool {
			_, err := expr.Eval(source, lacking)
			return err != nil
		}
	}
	healthy := withPods(answer, func(pod field.Set) {
		if failed(pod) {
			maps.DeleteFunc(pod, func(key string, _ field.Value) bool { return key != "pod" })
		}
	})
	byName, nameErr := fieldsOf(keep(needs("pod")), healthy)
	byOutcome, outcomeErr := fieldsOf(keep(needs("status", "code", "error")), answer)
	return byName.With("", byOutcome), cmp.Or(outcomeErr, nameErr)
}

// withPods returns an answer of only the pods, each of them changed.
func withPods(answer field.Set, change func(pod field.Set)) field.Set {
	var pods []field.Value
	for _, pod := range parts(answer) {
		change(pod)
		pods = append(pods, field.MapOf(pod))
	}
	return field.Set{"pods": field.ListOf(pods)}
}

// fieldsOf evaluates expressions over an answer, and omits those with no value. Its error is the first mistake in one.
func fieldsOf(sources map[string]string, answer field.Set) (values field.Set, first error) {
	values = field.Set{}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		value, err := expr.Eval(sources[name], answer)
		if err == nil {
			values[name] = value
		} else if misuse, isMisuse := errors.AsType[expr.Misuse](err); isMisuse && first == nil {
			first = Failure(fmt.Sprintf("its field %s is unknown: %v", name, misuse))
		}
	}
	return values, first
}

func evaluate(sources map[string]string, answer field.Set) field.Set {
	values, _ := fieldsOf(sources, answer)
	return values
}
