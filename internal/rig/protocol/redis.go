package protocol

import (
	"bytes"
	"strconv"
	"strings"
)

// maxRedisWord is how much is kept of a line or a string. It is enough for a command's name or an error's code.
const maxRedisWord = 32

// redis reads RESP2 and RESP3. Replies come in the order of their commands, with pushes between them.
type redis struct {
	c       *Conversation
	values  [2]respValue
	waiting []redisCall
	// subscribed says whether a RESP2 connection listens to any ordinary and any sharded channel. Its pushes then
	// look like arrays.
	subscribed, sharded bool
}

type redisCall struct {
	*exchange
	verb string
	// arguments is how many confirmations a change of subscriptions still awaits.
	arguments int64
}

// A respValue is the command, reply or push that one side is sending.
type respValue struct {
	// kind is its first byte, and size its number of elements.
	kind byte
	size int64
	// read and unread count its elements at every depth, itself included.
	read, unread int64
	// blob is the length of the string being read, with its line ending, and blobKind is its first byte.
	blob     int64
	blobKind byte
	// name is its first element in capitals, if it is a command or may be a push.
	name string
	push bool
	// outcome is set once the value is known to be a reply.
	outcome string
}

func opensRedis(from Side, first []byte) match {
	if from != Caller || len(first) > 1 && !isDigit(first[1]) {
		return no
	}
	return startsWith(first, "*?\r\n$", "*??\r\n$", "*???\r\n$", "*????\r\n$", "*?????\r\n$", "*??????\r\n$")
}

func newRedis(c *Conversation) reader { return &redis{c: c} }

func (r *redis) step(in *stream) progress {
	v := &r.values[in.from]
	kind, text, result := v.element(in)
	if result != advanced {
		return result
	}
	readable := r.reply
	if in.from == Caller {
		readable = r.command
	}
	if !readable(v, kind, text) {
		return unreadable
	}
	if v.unread == 0 {
		*v = respValue{}
		in.next()
	}
	return advanced
}

// element reads the next scalar or the header of the next aggregate. A null of any type has the kind '_'.
func (v *respValue) element(in *stream) (kind byte, text []byte, result progress) {
	var children int64
	if v.blob == 0 {
		// Another protocol may never send a line feed, so the first byte is judged by itself.
		if in.taken == 0 && len(in.rest) > 0 && strings.IndexByte("+-:_#,($=!*~>%|", in.rest[0]) < 0 {
			return 0, nil, unreadable
		}
		line, ok := in.line(maxRedisWord)
		if !ok {
			return 0, nil, starved
		}
		kind, text = line[0], line[1:]
		if strings.IndexByte("$=!*~>%|", kind) >= 0 {
			switch n, err := strconv.ParseInt(string(text), 10, 32); {
			case err != nil:
				return 0, nil, unreadable
			case n < 0:
				kind = '_'
			case kind == '$' || kind == '=' || kind == '!':
				v.blob, v.blobKind = n+2, kind
			case kind == '%':
				children = 2 * n
			case kind == '|':
				// An attribute is followed by the value that it describes.
				children = 2*n + 1
			default:
				children = n
			}
		}
	}
	if v.blob > 0 {
		blob, ok := in.take(v.blob, int(min(v.blob-2, maxRedisWord)))
		if !ok {
			return 0, nil, starved
		}
		kind, text, v.blob = v.blobKind, blob, 0
	}
	if v.read == 0 {
		v.kind, v.size, v.unread = kind, children, 1
	}
	v.read, v.unread = v.read+1, v.unread-1+children
	return kind, text, advanced
}

func (r *redis) command(v *respValue, kind byte, text []byte) bool {
	switch {
	case v.read == 1:
		return kind == '*'
	case kind != '$':
		return false
	case v.read == 2:
		v.name = strings.ToUpper(string(text))
		verb := redisCommands.verb(v.name)
		x := r.c.begin(request{protocol: "redis", verb: verb, summary: v.name, upkeep: redisUpkeep.has(verb)})
		r.waiting = append(r.waiting, redisCall{x, verb, v.size - 1})
	case v.read == 3 && v.name == "CLIENT":
		// After CLIENT REPLY, replies no longer pair with commands.
		return !bytes.EqualFold(text, []byte("REPLY"))
	}
	return true
}

func (r *redis) reply(v *respValue, kind byte, text []byte) bool {
	switch {
	case v.read == 1:
		listening := r.subscribed || r.sharded || len(r.waiting) > 0 && redisSubscriptions.has(r.waiting[0].verb)
		v.push = kind == '>' || kind == '*' && v.size > 1 && listening
		if !v.push {
			v.outcome = redisOutcome(kind, text)
		}
	case v.read == 2 && v.push:
		v.name = strings.ToUpper(string(text))
		if redisDeliveries.has(v.name) {
			r.c.begin(request{protocol: "redis", verb: "MESSAGE", summary: "MESSAGE", oneWay: true})
		} else if v.kind == '*' && !redisSubscriptions.has(v.name) {
			v.outcome = OK
		}
	}
	if redisSubscriptions.has(v.name) {
		r.confirmation(v, text)
	}
	if v.outcome == "" {
		return true
	}
	if len(r.waiting) == 0 {
		return false
	}
	r.c.answer(r.waiting[0].exchange)
	if v.unread == 0 {
		r.complete(v.outcome)
	}
	return true
}

// confirmation reads the push that the server sends for each channel that is joined or left. Its last element is
// the number of channels that remain.
func (r *redis) confirmation(v *respValue, text []byte) {
	if v.unread == 0 && v.kind == '*' {
		listening := &r.subscribed
		if v.name == "SSUBSCRIBE" || v.name == "SUNSUBSCRIBE" {
			listening = &r.sharded
		}
		*listening = string(text) != "0"
	}
	if len(r.waiting) == 0 || r.waiting[0].verb != v.name {
		return
	}
	call := &r.waiting[0]
	r.c.answer(call.exchange)
	if v.unread == 0 {
		if call.arguments--; call.arguments <= 0 {
			r.complete(OK)
		}
	}
}

func (r *redis) complete(outcome string) {
	if r.waiting[0].verb == "RESET" {
		r.subscribed, r.sharded = false, false
	}
	r.c.end(r.waiting[0].exchange, outcome)
	r.waiting = r.waiting[1:]
}

func redisOutcome(kind byte, text []byte) string {
	switch {
	case kind == '_':
		return Nil
	case kind == '+' && string(text) == "QUEUED":
		return Queued
	case kind != '-' && kind != '!':
		return OK
	}
	if code, _, _ := strings.Cut(string(text), " "); redisErrors.has(code) {
		return Error + " " + code
	}
	return Error
}
