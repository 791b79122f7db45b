package probe

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
)

// statuses lists an answer's HTTP status, or that of each of its pods.
func statuses(answer field.Set) []field.Value {
	if status, ok := answer["status"]; ok {
		return []field.Value{status}
	}
	var all []field.Value
	pods, _ := answer["pods"].Items()
	for _, pod := range pods {
		entries, _ := pod.Entries()
		all = append(all, entries["status"])
	}
	return all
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

func isError(answer field.Set) bool {
	code, exited := answer["exit_code"]
	return exited && !code.Equal(field.Int(0)) || slices.ContainsFunc(statuses(answer), isErrorStatus)
}

// outcome describes an answer by its status or exit code alone. Of several pods, it names one that failed.
func outcome(answer field.Set) string {
	all := statuses(answer)
	if code, exited := answer["exit_code"]; exited {
		return "exit_code " + code.String()
	} else if i := slices.IndexFunc(all, isErrorStatus); i >= 0 || len(all) == 1 {
		return "status " + all[max(i, 0)].String()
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
	for _, status := range statuses(answer) {
		if isRedirect(status) && !slices.Contains(digits.FindAllString(condition, -1), status.String()) {
			return Rejection{Want: "an answer, or an ok that names the redirect's status", Got: "status " + status.String() + ", a redirect that cannot be followed"}
		}
	}
	return nil
}

// readingStatus keeps the expressions that read the status or exit code. Only those are meaningful for an error answer.
func readingStatus(sources map[string]string, answer field.Set) map[string]string {
	// A pod's status is read through a loop variable. An expression reads it if it has no value without it.
	pods, each := answer["pods"].Items()
	for i, pod := range pods {
		entries, _ := pod.Entries()
		delete(entries, "status")
		pods[i] = field.MapOf(entries)
	}
	kept := maps.Clone(sources)
	maps.DeleteFunc(kept, func(_, source string) bool {
		if each {
			_, err := expr.Eval(source, field.Set{"pods": field.ListOf(pods)})
			return err == nil
		}
		e, err := expr.Compile(source)
		return err != nil || !slices.Contains(e.Reads(), "status") && !slices.Contains(e.Reads(), "exit_code")
	})
	return kept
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
