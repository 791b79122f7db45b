package worker

import (
	"context"
	"log/slog"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/shakedown/shakedown/internal/api"
)

func searchAttributes() []string {
	return []string{api.ProjectKey, api.CommitKey, api.RunKey, api.VerdictKey}
}

// registerAttributes reports whether workflows may set our search attributes. One that Temporal does
// not know would block them, rollback included.
func registerAttributes(ctx context.Context, temporal client.Client, namespace string) bool {
	err := addAttributes(ctx, temporal, namespace)
	if err != nil {
		// Another worker may have added them at the same moment.
		err = addAttributes(ctx, temporal, namespace)
	}
	if err != nil {
		slog.Warn("runs will have no search attributes", "error", err)
	}
	return err == nil
}

func addAttributes(ctx context.Context, temporal client.Client, namespace string) error {
	known, err := temporal.OperatorService().ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: namespace})
	missing := map[string]enumspb.IndexedValueType{}
	for _, name := range searchAttributes() {
		if known.GetCustomAttributes()[name] != enumspb.INDEXED_VALUE_TYPE_KEYWORD {
			missing[name] = enumspb.INDEXED_VALUE_TYPE_KEYWORD
		}
	}
	if err == nil && len(missing) > 0 {
		_, err = temporal.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: missing})
	}
	return err
}
