package live

import (
	"context"
	"time"

	"github.com/shakedown/shakedown/internal/model/evidence"
)

// Outages lists the times since origin in which a part of the cluster, or the tunnel that Expose opened, did
// not answer. They are relative to origin.
// It asks once more, so the answer covers the present. That takes a few seconds if a part is silent.
func (l *Namespace) Outages(ctx context.Context, origin time.Time) []evidence.Outage {
	outages := l.config.Client.Outages(ctx, origin)
	if l.tunnel != nil {
		outages = append(outages, l.tunnel.outages(ctx, origin)...)
	}
	return outages
}
