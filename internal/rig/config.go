// Package rig is the harness's side of the rig, the privileged program on a cluster's node that carries the
// application's connections and applies faults from outside its pods. It holds the wire format and the client.
package rig

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/netip"

	"github.com/shakedown/shakedown/internal/model/network"
	"github.com/shakedown/shakedown/scenarios"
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
	// Relayed are the links that an http fault will be put on. A connection cannot be taken over in mid-stream, so the
	// rig passes their calls on one by one from the start.
	Relayed []network.Link `json:"relayed,omitempty"`
}

// Enrolled is the answer to an Enrolment.
type Enrolled struct {
	// Authority is the certificate, in PEM, that vouches for the witnesses' hosts. It is empty if they have none.
	Authority string `json:"authority,omitempty"`
}

// A Witness is one of the project's, with its name.
type Witness struct {
	Name string `json:"name"`
	scenarios.Witness
}

// NewToken makes the secret that authenticates requests about one namespace.
func NewToken() string { return rand.Text() }

// HashToken returns the form of a token that is safe to store in the cluster.
func HashToken(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// TokenMatches compares in constant time.
func TokenMatches(token, hash string) bool {
	return subtle.ConstantTimeCompare([]byte(HashToken(token)), []byte(hash)) == 1
}
