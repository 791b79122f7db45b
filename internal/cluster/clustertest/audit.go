package clustertest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/cluster"
	"github.com/shakedown/shakedown/internal/cluster/node"
)

// A Mutation is one entry of the API server's audit log, which has only the administrator's.
type Mutation struct {
	Verb, RequestURI, UserAgent string
	StageTimestamp              time.Time
	// User is "admin" for the kubeconfig that the provider hands out.
	User           struct{ Username string }
	ObjectRef      struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
}

// Mutations reads the audit log of a running native cluster, oldest first.
func Mutations(t testing.TB, c cluster.Cluster) []Mutation {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(filepath.Dir(c.Kubeconfig), node.AuditLog))
	check(t, err)
	var mutations []Mutation
	// The last line may be half written.
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var m Mutation
		check(t, json.Unmarshal(line, &m))
		mutations = append(mutations, m)
	}
	return mutations
}
