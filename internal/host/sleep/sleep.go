// Package sleep waits in a way that a context can end.
package sleep

import (
	"context"
	"time"
)

// For returns the context's error, if it has one by the end of the wait.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
