package protocol

import (
	"fmt"
	"strings"
	"testing"
)

// resp is an aggregate of the given kind, whose elements are words. One that begins with a colon is an integer.
func resp(kind, words string) string {
	value := fmt.Sprintf("%s%d\r\n", kind, len(strings.Fields(words)))
	for word := range strings.FieldsSeq(words) {
		if word[0] != ':' {
			value += fmt.Sprintf("$%d\r\n", len(word))
		}
		value += word + "\r\n"
	}
	return value
}

func command(words string) string { return caret + resp("*", words) }

var redisScripts = []script{
	{"pipeline", []say{
		caller(command("auth secret"), command("GET a"), command("LPUSH a b"), command("json.get a"), command("GET b")),
		callee("‸+OK\r\n‸$-1\r\n‸-WRONGTYPE secret\r\n‸-SECRET x\r\n‸$50\r\n", strings.Repeat("+OK\r\n", 10), "\r\n"),
	}, `1> redis AUTH +upkeep | 2> redis GET | 3> redis LPUSH | 4> redis JSON.GET verb=other | 5> redis GET |
		1< | 1= ok | 2< | 2= nil | 3< | 3= error WRONGTYPE | 4< | 4= error | 5< | 5= ok`},
	{"transaction", []say{
		caller(command("MULTI"), command("INCR a"), command("EXEC")), callee("‸+OK\r\n‸+QUEUED\r\n‸*3\r\n*1\r\n:1\r\n*0\r\n$0\r\n\r\n"),
	}, "1> redis MULTI | 2> redis INCR | 3> redis EXEC | 1< | 1= ok | 2< | 2= queued | 3< | 3= ok"},
	{"RESP3", []say{
		caller(command("HGETALL a"), command("GET a"), command("GET a"), command("GET a")),
		callee(resp(">", "invalidate a"), "‸%1\r\n+a\r\n~2\r\n,1.5\r\n#t\r\n‸_\r\n‸|1\r\n+a\r\n+b\r\n=5\r\ntxt:a\r\n‸!5\r\nOOM a\r\n"),
	}, "1> redis HGETALL | 2> redis GET | 3> redis GET | 4> redis GET | 1< | 1= ok | 2< | 2= nil | 3< | 3= ok | 4< | 4= error OOM"},
	{"RESP2 subscriptions", []say{
		caller(command("SUBSCRIBE a b"), command("PING")),
		callee(caret, resp("*", "subscribe a :1"), resp("*", "subscribe b :2"), caret, resp("*", "message a secret"), caret, resp("*", "pong x")),
		caller(command("UNSUBSCRIBE"), command("LRANGE a 0 9")),
		callee(caret, resp("*", "unsubscribe a :1"), resp("*", "unsubscribe b :0"), caret, resp("*", "message a b")),
	}, `1> redis SUBSCRIBE | 2> redis PING +upkeep | 1< | 1= ok | 3> redis MESSAGE +callee +oneway | 3= ok | 2< | 2= ok |
		4> redis UNSUBSCRIBE | 5> redis LRANGE | 4< | 4= ok | 5< | 5= ok`},
	{"RESP3 subscriptions", []say{
		caller(command("PSUBSCRIBE a"), command("LRANGE a 0 9")),
		callee(caret, resp(">", "psubscribe a :1"), caret, resp(">", "pmessage a a b"), caret, resp("*", "message a b")),
	}, "1> redis PSUBSCRIBE | 2> redis LRANGE | 1< | 1= ok | 3> redis MESSAGE +callee +oneway | 3= ok | 2< | 2= ok"},
	{"a reply to nothing", []say{caller(command("MONITOR")), callee("‸+OK\r\n‸+1 GET\r\n")}, "1> redis MONITOR | 1< | 1= ok | 2> tcp turn +callee"},
	{"replies turned off", []say{caller(caret, command("CLIENT REPLY OFF"))}, "1> redis CLIENT +upkeep | 1= unknown | 2> tcp turn"},
}

func TestRedis(t *testing.T) { run(t, redisScripts) }
