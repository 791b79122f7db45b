package protocol

import (
	"strings"
	"testing"
)

func record(kind byte, size int) string {
	return string([]byte{kind, 3, 3, byte(size >> 8), byte(size)}) + strings.Repeat("\x01", size)
}

var turnScripts = []script{
	{"caller first", []say{caller("‸one"), caller("more"), callee("‸two"), callee("more"), caller("‸three"), closes(Caller), callee("‸four"), closes(Callee)},
		"1> tcp turn | 1< | 1= ok | 2> tcp turn | 2< | 2= ok"},
	{"callee first", []say{callee("‸220 ready"), caller("‸‸ehlo"), callee("‸250"), caller("‸quit"), closes(Callee)},
		"1> tcp turn +callee | 1< | 1= ok | 2> tcp turn | 2< | 2= ok | 3> tcp turn | 3= unknown"},
	{"silence", []say{closes(Caller), closes(Callee)}, ""},
	{"length-prefixed", []say{caller("‸\x00\x00\x00\x08ping"), callee("‸pong")}, "1> tcp turn | 1<"},
	{"memcached", []say{caller("‸get a\r\n"), callee("‸END\r\n")}, "1> tcp turn | 1<"},
}

var tlsScripts = []script{
	{"1.3", []say{
		caller(caret, record(22, 300)), callee(caret, record(22, 90), record(20, 1), record(23, 600)),
		caller(caret, record(20, 1), record(23, 53), caret, record(23, 80), record(23, 80)), callee(caret, record(23, 40)),
		caller(caret, record(23, 80), record(23, 19)), callee(record(23, 19)), closes(Callee),
	}, `1> tls handshake +upkeep | 1< | 1= ok | 2> tls handshake +upkeep +oneway | 2= ok |
		3> tls turn | 3< | 3= ok | 4> tls turn | 4= unknown`},
	{"1.2", []say{
		caller(caret, record(22, 300)), callee(caret, record(22, 900)),
		caller(caret, record(22, 37), record(20, 1), record(22, 40)), callee(caret, record(20, 1), record(22, 40)),
		caller(caret, record(23, 80)), callee(caret, record(23, 40)), caller(record(21, 26)), closes(Callee),
	}, "1> tls handshake +upkeep | 1< | 1= ok | 2> tls handshake +upkeep | 2< | 2= ok | 3> tls turn | 3< | 3= ok"},
	{"1.2 with a false start", []say{
		caller(caret, record(22, 300)), callee(caret, record(22, 900)),
		caller(caret, record(22, 37), record(20, 1), record(22, 40), caret, record(23, 80)),
		callee(record(20, 1), record(22, 40), caret, record(23, 40)),
	}, "1> tls handshake +upkeep | 1< | 1= ok | 2> tls handshake +upkeep | 2= unknown | 3> tls turn | 3<"},
	{"answered in the clear", []say{caller(caret, record(22, 300)), callee("‸HTTP/1.1 400 Bad\r\n\r\n")},
		"1> tls handshake +upkeep | 1= unknown | 2> tcp turn +callee"},
}

func TestTurns(t *testing.T) { run(t, turnScripts) }
func TestTLS(t *testing.T)   { run(t, tlsScripts) }

func TestFirstBytesThatDecideNothingAreStillATurn(t *testing.T) {
	for want, says := range map[string][]say{
		"1> tcp turn | 1<":         {caller("GE"), callee("no")},
		"1> tcp turn":              {caller("GE"), closes(Caller)},
		"1> tcp turn | 1= unknown": {caller("GE"), closes(Callee)},
	} {
		if _, events := play(t, says, whole); describe(events) != want {
			t.Errorf("got %s, want %s", describe(events), want)
		}
	}
}
