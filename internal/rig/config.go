// Package rig is the harness's side of the rig, the privileged program on a cluster's node that carries the
// application's connections and applies faults from outside its pods. It holds the wire format and the client.
package rig

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/netip"
	"time"

	"github.com/shakedown/shakedown/internal/model/network"
)

// The rig's image has two programs.
const (
	// Helper is small, since the node starts it for each pod as a CNI plugin.
	Helper = "/shakedown-rig"
	Server = "/shakedown-rig-server"
)

// ControlPort is open on the node's loopback alone, so only a port-forward reaches it.
const ControlPort = 7070

// An Enrolment puts a namespace in the rig's care. It comes before the namespace's first pod, and is repeated
// whenever there are more Services.
type Enrolment struct {
	Name      string                `json:"name"`
	Fence     network.Fence         `json:"fence"`
	Witnesses []Witness             `json:"witnesses,omitempty"`
	Services  map[netip.Addr]string `json:"services,omitempty"`
}

// A Witness counts every call, and gives each the same answer.
type Witness struct {
	Name string `json:"name"`
	Port int    `json:"port"`
	// Identity is CEL over a call, and says what makes two calls the same.
	Identity string `json:"identity"`
	// Status defaults to 200.
	Status  int               `json:"status,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Body is JSON, unless Headers say otherwise.
	Body  []byte        `json:"body,omitempty"`
	After time.Duration `json:"after,omitempty"`
}

// NewToken makes the secret that authenticates requests about one namespace.
func NewToken() string { return rand.Text() }

// HashToken returns the form of a token that is safe to store in the cluster.
func HashToken(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// TokenMatches compares in constant time.
func TokenMatches(token, hash string) bool {
	return subtle.ConstantTimeCompare([]byte(HashToken(token)), []byte(hash)) == 1
}
