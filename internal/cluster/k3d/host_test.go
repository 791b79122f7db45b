package k3d

import (
	"testing"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/system"
	"github.com/stretchr/testify/require"
)

func TestARemoteEngineNeedsAnAddressForTheAPI(t *testing.T) {
	t.Setenv(APIAddressVariable, "")
	at := func(address string) Host { return hostOf(address, system.Info{}, types.Version{Arch: "arm64"}) }
	for _, local := range []string{"unix:///var/run/docker.sock", "tcp://127.0.0.1:2375", "tcp://localhost:2375"} {
		require.NoError(t, at(local).Obstacle(""), local)
	}
	remote := at("tcp://engine.example:2376")
	require.Equal(t, "a remote Docker on arm64", remote.String())
	require.ErrorContains(t, remote.Obstacle(""), APIAddressVariable)
	require.NoError(t, remote.Obstacle("192.0.2.1"))
}
