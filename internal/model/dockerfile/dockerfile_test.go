package dockerfile

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const text = "\ufefffrom --platform=$BUILDPLATFORM golang:1 as Build\r\nCOPY --chown=1 go.mod \\\r\n  main.go ./\r\nEXPOSE 80\r\n" +
	"FROM build AS dev\nEXPOSE 81/udp\n# FROM nothing\nFROM golang:1.2\nCOPY --from=build /app /app\n"

func TestParse(t *testing.T) {
	file := Parse([]byte(text))
	require.Equal(t, []string{"golang:1", "golang:1.2"}, file.Bases())
	require.Equal(t, []string{"go.mod", "main.go"}, file[0].Copies)
	require.Empty(t, file[2].Copies)
	require.Equal(t, []string{"81/udp", "80"}, file.Exposed("dev"))
	require.Empty(t, file.Exposed(""))
}

func TestRebaseTakesOnlyTheWholeName(t *testing.T) {
	require.Equal(t, []string{"ours:1", "golang:1.2"}, Parse(Rebase([]byte(text), "golang:1", "ours:1")).Bases())
}
