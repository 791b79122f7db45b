package kube

import (
	"context"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/shakedown/shakedown/internal/model/verdict"
)

func TestNobodyWaitsForPodsOnAClusterThatHasStopped(t *testing.T) {
	for dialErr, stopped := range map[error]bool{syscall.ECONNREFUSED: true, syscall.ETIMEDOUT: false} {
		synctest.Test(t, func(t *testing.T) {
			client, err := newClient(&rest.Config{Host: "http://cluster.invalid", Dial: func(context.Context, string, string) (net.Conn, error) { return nil, dialErr }})
			require.NoError(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			finding, _ := verdict.AsFinding(client.whilePodsCanStart(ctx, "env", nil, func(ctx context.Context) error {
				<-ctx.Done()
				return ctx.Err()
			}))
			require.Equal(t, stopped, finding.Code == verdict.ClusterUnhealthy)
			require.Equal(t, stopped, ctx.Err() == nil)
		})
	}
}
