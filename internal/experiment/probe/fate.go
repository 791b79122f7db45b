package probe

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/model/expr"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/internal/model/verdict"
	"github.com/shakedown/shakedown/scenarios"
)

// fateOf says which of a stream's lists a request belongs in. It is refused only if it certainly had no effect, because
// a contract may require that nothing refused is stored. The error is a mistake in the condition refused.
func fateOf(d delivery, failure error, refused string) (string, error) {
	if failure == nil {
		return scenarios.Acknowledged, nil
	}
	if _, early := errors.AsType[unsent](failure); !d.redirected && (early || promisesNoEffect(d.answer)) {
		return scenarios.Refused, nil
	}
	if refused == "" || d.answer == nil {
		return scenarios.Unknown, nil
	}
	holds, err := expr.Eval(refused, d.answer)
	if misuse, isMisuse := errors.AsType[expr.Misuse](err); isMisuse {
		return "", verdict.Found(verdict.FieldUnknown, "a stream's refused cannot be decided: %v", misuse)
	} else if holds.Equal(field.Bool(true)) {
		return scenarios.Refused, nil
	}
	return scenarios.Unknown, nil
}

var (
	// refusingCodes are gRPC's counterparts of the 4xx statuses. RESOURCE_EXHAUSTED is left out, since it also
	// stands for a response that was too large to send.
	refusingCodes = strings.Fields("INVALID_ARGUMENT NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED FAILED_PRECONDITION OUT_OF_RANGE UNIMPLEMENTED UNAUTHENTICATED")
	// refusingStates begin the SQL states of bad data, a broken constraint, a read-only server, a refused login, an
	// unknown database, a rollback after a conflict, and a bad statement.
	refusingStates = strings.Fields("22 23 25006 28 3D 40001 40P01 42")
)

// promisesNoEffect is false of a server's or a proxy's own error, such as a 500 or a 504, which may follow the effect.
func promisesNoEffect(answer field.Set) bool {
	const closedByClient = 499
	status, _ := answer["status"].Number()
	return status >= http.StatusBadRequest && status < closedByClient && status != http.StatusRequestTimeout ||
		slices.Contains(refusingCodes, answer["code"].Text()) ||
		slices.ContainsFunc(refusingStates, func(prefix string) bool { return strings.HasPrefix(answer["sqlstate"].Text(), prefix) })
}
