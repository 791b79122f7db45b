package server

import (
	"net"
	"sync"
	"sync/atomic"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/shakedown/shakedown/internal/rig"
)

// A link carries connections through Toxiproxy's toxics. It accepts them itself, since Toxiproxy's own loop does
// not report who called, which connections it refused, or what a toxic did to each.
type link struct {
	upstream string
	api      *toxiproxy.ApiServer
	// parsed carries no connections. It exists so that Toxiproxy can validate each toxic and report it back.
	parsed  *toxiproxy.ToxicCollection
	callers *callers
	refused atomic.Int64

	// mu also guards the counts of the link's toxics. It is never held while a chain could block.
	mu sync.Mutex
	// downs counts the faults that hold the link down.
	downs    int
	toxics   []*liveToxic
	sessions map[*session]struct{}
	faults   map[string]*linkFault
}

func newLink(config rig.Link, callers *callers) *link {
	l := &link{
		upstream: config.Upstream,
		api:      toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()),
		callers:  callers,
		sessions: map[*session]struct{}{},
		faults:   map[string]*linkFault{},
	}
	l.parsed = l.newChains()
	return l
}

func (l *link) newChains() *toxiproxy.ToxicCollection {
	return toxiproxy.NewProxy(l.api, "", "", l.upstream).Toxics
}

func (l *link) connect(client *net.TCPConn) {
	s := &session{link: l, client: client, chains: l.newChains(), bothEnded: make(chan struct{})}
	if !l.admit(s) {
		reset(client)
		return
	}
	defer l.remove(s)
	var err error
	if s.server, err = dialUpstream(l.upstream); err != nil {
		reset(client)
		return
	}
	defer l.callers.alias(s.server.LocalAddr(), client.RemoteAddr())()
	s.carry()
}

func (l *link) admit(s *session) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.downs > 0 {
		l.refused.Add(1)
		return false
	}
	l.sessions[s] = struct{}{}
	for _, t := range l.toxics {
		// The chains have not started, so adding to them cannot block.
		if t.choose() && t.addTo(s) {
			t.exposed[s] = new(exposure)
		}
	}
	return true
}

func (l *link) remove(s *session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sessions, s)
	for _, t := range l.toxics {
		delete(t.exposed, s)
	}
}

// down resets every connection, returns how many there were, and refuses new ones until up is called.
func (l *link) down() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.downs++
	cut := len(l.sessions)
	for s := range l.sessions {
		reset(s.client)
	}
	clear(l.sessions)
	return int64(cut)
}

func (l *link) up() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.downs--
}

// callers maps each connection that a link has opened to the address of its real client.
type callers struct{ behind sync.Map }

func (c *callers) alias(proxy, client net.Addr) (forget func()) {
	c.behind.Store(proxy.String(), client.String())
	return func() { c.behind.CompareAndDelete(proxy.String(), client.String()) }
}

func (c *callers) ip(remote string) string {
	if client, ok := c.behind.Load(remote); ok {
		remote = client.(string)
	}
	host, _, _ := net.SplitHostPort(remote)
	return host
}
