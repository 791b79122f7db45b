package protocol

import (
	"strings"
	"testing"
)

func natsScript(name, want string, says ...say) script {
	return script{name, append([]say{callee("‸INFO {}\r\n")}, says...), "1> nats INFO +callee +upkeep +oneway | 1= ok | " + want}
}

var natsScripts = []script{
	natsScript("connect", "2> nats CONNECT +upkeep +oneway | 2= ok | 3> nats PING +upkeep | 3< | 3= ok | 4> nats ERR +callee +upkeep +oneway | 4= ok",
		caller(`‸CONNECT {"jwt":"`, strings.Repeat("x", 5000), "\"}\r\n‸ping\r\n"), callee("+OK\r\n‸PONG\r\n‸-ERR 'secret'\r\n")),
	natsScript("publish and subscribe", `2> nats SUB orders.> +oneway | 2= ok | 3> nats PUB orders.:id.paid +oneway | 3= ok |
		4> nats MSG orders.:id.paid +callee +oneway | 4= ok`,
		caller("‸SUB orders.> workers 1\r\n‸PUB orders.17.paid 18\r\n", strings.Repeat("PING\r\n", 3), "\r\n"), callee("‸MSG orders.17.paid 1 0\r\n\r\n")),
	natsScript("requests", `2> nats SUB _INBOX.:id +upkeep +oneway | 2= ok | 3> nats PUB a | 4> nats PUB b | 4< | 4= 503 | 3< | 3= ok |
		5> nats MSG _INBOX.:id +callee +oneway | 5= ok`,
		caller("‸SUB _INBOX.me.* 1\r\n‸PUB a _INBOX.me.x 0\r\n\r\n‸HPUB b _INBOX.me.y 12 13\r\nNATS/1.0\r\n\r\na\r\n"),
		callee("‸HMSG _INBOX.me.y 1 16 16\r\nNATS/1.0 503\r\n\r\n\r\n‸MSG _INBOX.me.x 1 12\r\nNATS/1.0 503\r\n‸MSG _INBOX.me.x 1 0\r\n\r\n")),
	natsScript("JetStream", `2> nats PUB $JS.API.CONSUMER.MSG.NEXT.S.c +upkeep +oneway | 2= ok | 3> nats MSG jobs +callee +oneway | 3= ok |
		4> nats MSG _INBOX.:id +callee +upkeep +oneway | 4= ok | 5> nats PUB $JS.ACK.S.c.:id +upkeep +oneway | 5= ok | 6> nats PUB $JS.ACK.S.c.:id +oneway | 6= ok`,
		caller("‸PUB $JS.API.CONSUMER.MSG.NEXT.S.c _INBOX.a 2\r\n{}\r\n"),
		callee("‸MSG jobs 1 $JS.ACK.S.c.1 1\r\na\r\n‸HMSG _INBOX.a 1 16 16\r\nNATS/1.0 408\r\n\r\n\r\n"),
		caller("‸PUB $JS.ACK.S.c.1 4\r\n+WPI\r\n‸PUB $JS.ACK.S.c.1 4\r\n+ACK\r\n")),
	natsScript("an inbox of one's own", "2> nats PUB _mine.:id +oneway | 2= ok", caller("‸PUB _mine.Zx81kQ0pLm3vT7bNc5Hd2R.abc 0\r\n\r\n")),
	natsScript("TLS", "2> tls handshake +upkeep", caller(caret, record(22, 300))),
	natsScript("a route between servers", "2> tcp turn", caller("‸RS+ $G a\r\n")),
	natsScript("no size", "2> tcp turn", caller("‸PUB a b\r\n")),
}

func TestNATS(t *testing.T) { run(t, natsScripts) }
