package lab

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/internal/evidence"
)

// Outages lists the times since origin in which a part of the cluster did not answer, relative to origin.
// It asks once more, so the answer covers the present. That takes a few seconds if a part is silent.
func (l *Lab) Outages(ctx context.Context, origin time.Time) []evidence.Outage {
	return l.config.Client.Outages(ctx, origin)
}
