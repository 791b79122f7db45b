package protocol

const handshakeVerb = "handshake"

// housekeeping describes a request that the protocol makes for its own sake.
func housekeeping(protocol, verb string) request {
	return request{protocol: protocol, verb: verb, summary: verb, upkeep: true}
}

func (r request) withoutAnswer() request {
	r.oneWay = true
	return r
}

// pings holds each side's unanswered pings, which the other side answers in order.
type pings [2][]*exchange

func (p *pings) ping(c *Conversation, protocol string) {
	p[c.in.from] = append(p[c.in.from], c.begin(housekeeping(protocol, "PING")))
}

func (p *pings) pong(c *Conversation) {
	if waiting := &p[c.in.from.other()]; len(*waiting) > 0 {
		c.finish((*waiting)[0], OK)
		*waiting = (*waiting)[1:]
	}
}
