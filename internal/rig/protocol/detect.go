package protocol

// A protocol is recognised by the first bytes of either side.
type protocol struct {
	// opens must decide within a few dozen bytes.
	opens func(from Side, first []byte) match
	start func(*Conversation) reader
}

// protocols is in order of precedence.
var protocols = []protocol{
	{opensTLS, newTLS},
	{opensHTTP1, newHTTP1},
	{opensHTTP2, newHTTP2},
	{opensPostgres, newPostgres},
	{opensRedis, newRedis},
	{opensNATS, newNATS},
}

type match int

const (
	no match = iota
	maybe
	yes
)

// startsWith matches first against each of the openings, in which '?' stands for any byte.
func startsWith(first []byte, openings ...string) match {
	best := no
	for _, opening := range openings {
		n := 0
		for n < min(len(first), len(opening)) && (opening[n] == first[n] || opening[n] == '?') {
			n++
		}
		switch n {
		case len(opening):
			return yes
		case len(first):
			best = maybe
		}
	}
	return best
}

// A detector reads until it knows the protocol, and then shows that protocol's reader what it has read. It takes a
// byte at a time, so that its choice cannot depend on the size of a chunk.
type detector struct {
	c      *Conversation
	among  []protocol
	first  [2][]byte
	opener Side
}

// tunnel reads what an upgraded connection carries.
func tunnel(c *Conversation) reader {
	return &detector{c: c, among: []protocol{{opensTLS, newTLS}}}
}

func (d *detector) step(in *stream) progress {
	if len(in.rest) == 0 {
		return starved
	}
	if len(d.first[in.from.other()]) == 0 {
		d.opener = in.from
	}
	d.first[in.from] = append(d.first[in.from], in.advance(1)...)
	for _, p := range d.among {
		switch p.opens(in.from, d.first[in.from]) {
		case yes:
			d.choose(p.start(d.c))
			return advanced
		case maybe:
			return advanced
		}
	}
	d.choose(&turns{c: d.c})
	return advanced
}

func (d *detector) choose(r reader) {
	d.c.reader = r
	for _, from := range []Side{d.opener, d.opener.other()} {
		in := &d.c.streams[from]
		rest := in.rest
		in.pos -= int64(len(d.first[from]))
		d.c.feed(in, d.first[from])
		in.rest = rest
	}
}

func (d *detector) closed(from Side) {
	if len(d.first[from]) > 0 || from == Callee {
		t := &turns{c: d.c}
		d.choose(t)
		t.closed(from)
	}
}
