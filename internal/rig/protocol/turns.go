package protocol

// turnVerb is the verb and the summary of a turn.
const turnVerb = "turn"

// turns reads any protocol as bytes one way and then bytes back. Nothing marks the end of an answer, so a turn ends
// only when the next begins or the callee closes.
type turns struct {
	c    *Conversation
	turn *exchange
}

func (t *turns) step(in *stream) progress {
	if len(in.rest) > 0 {
		t.spoke(in.from)
		in.advance(len(in.rest))
		in.next()
	}
	return starved
}

func (t *turns) spoke(from Side) {
	switch {
	case t.turn == nil:
	case from == t.turn.from && t.turn.phase == Requested:
		return
	case from == Callee:
		t.c.answer(t.turn)
		return
	default:
		// A caller's reply to a greeting also begins a turn. Otherwise every later query of a protocol such as
		// MySQL's would count as an answer, and its result as a request.
		t.c.finish(t.turn, OK)
	}
	t.turn = t.c.begin(request{protocol: "tcp", verb: turnVerb, summary: turnVerb})
}

func (t *turns) closed(from Side) { t.c.closeTurn(t.turn, from) }

// closeTurn ends a turn whose answer the callee has completed by closing.
func (c *Conversation) closeTurn(turn *exchange, from Side) {
	if from == Callee && turn != nil && turn.phase == Answering {
		c.end(turn, OK)
	}
}
