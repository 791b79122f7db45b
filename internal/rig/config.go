// Package rig is the harness's side of shakedown-rig, the helper that runs inside the cluster: its
// configuration, its wire format and its clients.
package rig

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// The rig's own pod.
const (
	// Entrypoint is the small program of the rig's image, which is also installed in the application's pods.
	Entrypoint = "/shakedown-rig"
	// Server is the image's other program, which the rig's own pod runs.
	Server = "/shakedown-rig-server"
	// ConfigEnv is the variable from which the Server reads its Config.
	ConfigEnv = "SHAKEDOWN_RIG_CONFIG"
	// ControlPort is open on the pod's loopback alone, so only a port-forward reaches it.
	ControlPort = 7070
	// ReadyPort opens after every other listener, and serves nothing but ReadyPath.
	ReadyPort = 7071
	ReadyPath = "/ready"
	// FirstPort is the lowest port for links, forwards and witnesses.
	FirstPort = 10000
	// Prefix begins the names of the Services that lead into links. The tunnel refuses such names.
	Prefix = "shakedown-"
)

// The rig in an application's pod.
const (
	// BinDir is written by `install`, and is read-only in the application's containers.
	BinDir = "/.shakedown/bin"
	// Installed is the rig's path in the application's containers.
	Installed = BinDir + Entrypoint
	// StateDir holds a record of each fault, which outlives a restart of the container.
	StateDir = "/.shakedown/state"
	// PodUIDEnv is the variable that tells `install` the pod's UID.
	PodUIDEnv = "SHAKEDOWN_POD_UID"
	// HolderPort is on the pod's loopback, just above the ports that Linux hands out by itself.
	HolderPort = 61917
)

// Config is what the Server needs.
type Config struct {
	// TokenHash is stored instead of the token, since whoever can read the pod can read this.
	TokenHash string `json:"token_hash"`
	// Domain holds the namespace's Services: NAMESPACE.svc.cluster.local.
	Domain    string    `json:"domain"`
	Links     []Link    `json:"links,omitempty"`
	Forwards  []Forward `json:"forwards,omitempty"`
	Witnesses []Witness `json:"witnesses,omitempty"`
}

// A Link is a proxied port that may be faulted.
type Link struct {
	Name     string `json:"name"`
	Port     int    `json:"port"`
	Upstream string `json:"upstream,omitempty"`
	// Witness replaces Upstream with the named witness, which then sees the real caller's address.
	Witness string `json:"witness,omitempty"`
}

// A Forward passes one of a linked Service's other ports through.
type Forward struct {
	Port     int    `json:"port"`
	Upstream string `json:"upstream"`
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

// Env is the value for ConfigEnv. It holds no dollar sign, which the kubelet would expand.
func (c Config) Env() string {
	text, _ := json.Marshal(c) // strings and numbers always encode
	return strings.ReplaceAll(string(text), "$", `\u0024`)
}

// NewToken makes the secret that authenticates requests to one rig.
func NewToken() string { return rand.Text() }

// HashToken returns the form of a token that is safe to store in the cluster.
func HashToken(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// TokenMatches compares in constant time.
func TokenMatches(token, hash string) bool {
	return subtle.ConstantTimeCompare([]byte(HashToken(token)), []byte(hash)) == 1
}
