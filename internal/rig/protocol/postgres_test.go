package protocol

import (
	"encoding/binary"
	"strconv"
	"strings"
	"testing"
)

// pg is a message whose body is the given strings, each with its terminator.
func pg(kind string, fields ...string) string {
	body := strings.Join(append(fields, ""), "\x00")
	return string(binary.BigEndian.AppendUint32([]byte(kind), uint32(len(body)+4))) + body
}

const sslRequest = "\x00\x00\x00\x08\x04\xd2\x16\x2f"

var (
	startup, ready, done = pg("", "\x00\x03\x00\x00user", "me", ""), pg("Z", "I"), pg("C", "OK")
	execute, syncMessage = pg("E", "", "\x00\x00\x00"), pg("S")
)

func statement(sql string) string { return pg("P", "", sql) + pg("B", "", "") + caret + execute }
func sqlError(code string) string { return pg("E", "SERROR", "C"+code, "Msecret", "") }

func postgresScript(name, want string, says ...say) script {
	opening := []say{caller(caret, startup), callee(caret, pg("R", "salt")), caller(pg("p", "secret")), callee(pg("R"), ready)}
	return script{name, append(opening, says...), "1> postgres handshake +upkeep | 1< | 1= ok | " + want}
}

var postgresScripts = []script{
	postgresScript("simple", "2> postgres SELECT f(?); SELECT ? | 2< | 2= ok | 3> postgres PING +upkeep | 3< | 3= ok | 4> postgres COMMIT | 4< | 4= error 40001",
		caller(caret, pg("Q", "SELECT f('a'); SELECT 2;")), callee(pg("T", "f"), pg("N", "Mnotice"), caret, pg("D", "row"), done, done, ready),
		caller(caret, pg("Q", "-- ping")), callee(caret, pg("I"), ready),
		caller(caret, pg("Q", "COMMIT")), callee(caret, sqlError("40001"), ready), caller(pg("X"))),
	postgresScript("prepared", "2> postgres PREPARE INSERT INTO t VALUES ($1) +upkeep | 2< | 2= ok | 3> postgres INSERT INTO t VALUES ($1) | 3< | 3= ok",
		caller(pg("P", "s", "INSERT INTO t VALUES ($1)"), pg("D", "Ss"), caret, syncMessage), callee(pg("1"), pg("t"), pg("n"), caret, ready),
		caller(pg("B", "", "s", "secret"), caret, execute, syncMessage), callee(pg("2"), pg("n"), caret, done, ready)),
	postgresScript("an error in a pipeline", `2> postgres DELETE a | 3> postgres DELETE b | 4> postgres DELETE c | 5> postgres DELETE d |
		2< | 2= ok | 3< | 3= error 42P01 | 4= skipped | 5< | 5= ok`,
		caller(statement("DELETE a"), statement("DELETE b"), statement("DELETE c"), syncMessage, statement("DELETE d"), syncMessage),
		callee(pg("1"), pg("2"), caret, done, caret, sqlError("42P01"), ready, pg("1"), pg("2"), caret, done, ready)),
	postgresScript("the implicit commit fails", "2> postgres DELETE a | 2< | 2= error 23503",
		caller(statement("DELETE a"), syncMessage), callee(caret, done, sqlError("23503"), ready)),
	postgresScript("copy", "2> postgres COPY t FROM STDIN | 2< | 2= ok | 3> postgres DELETE a | 3< | 3= ok",
		caller(statement("COPY t FROM STDIN"), syncMessage), callee(pg("1"), pg("2"), pg("G")), caller(pg("d", "row"), pg("c"), syncMessage),
		callee(caret, done, ready), caller(statement("DELETE a"), syncMessage), callee(caret, done, ready)),
	postgresScript("a notification, and an unknown statement", "2> postgres NOTIFY jobs +callee +oneway | 2= ok | 3> postgres EXECUTE | 3< | 3= error",
		callee(caret, pg("A", "\x00\x00\x00\x01jobs", "secret")), caller(pg("B", "", "lost"), caret, execute), callee(caret, sqlError("oh no"))),
	postgresScript("backslashes", "2> postgres SELECT ?",
		callee(pg("S", "standard_conforming_strings", "off")), caller(caret, pg("Q", `SELECT 'a\' secret'`))),
	postgresScript("a long statement", "2> postgres SELECT ? | 3> postgres END",
		caller(caret, pg("Q", "SELECT '"+strings.Repeat("secret", 2000)+"' FROM t"), caret, pg("Q", "END"))),
	postgresScript("an answer to nothing", "2> tcp turn +callee", callee(caret, done)),
	{"TLS accepted", []say{caller(caret, sslRequest), callee("‸S"), caller(caret, record(22, 300))},
		"1> postgres handshake +upkeep | 1< | 1= ok | 2> tls handshake +upkeep"},
	{"TLS refused, and then the password", []say{caller(caret, sslRequest), callee("‸N"), caller(caret, startup), callee(caret, sqlError("28P01"))},
		"1> postgres handshake +upkeep | 1< | 1= ok | 2> postgres handshake +upkeep | 2< | 2= error 28P01"},
	{"cancel", []say{caller("‸\x00\x00\x00\x10\x04\xd2\x16\x2e12345678")}, "1> postgres cancel +upkeep +oneway | 1= ok"},
	{"Kafka", []say{caller("‸\x00\x00\x00\x0a\x00\x03\x00\x00\x00\x00\x00\x01\x00\x00")}, "1> tcp turn"},
}

func TestPostgres(t *testing.T) { run(t, postgresScripts) }

func TestAStatementInUseIsNeverForgotten(t *testing.T) {
	c := NewConversation()
	c.Read(Caller, []byte(startup+pg("P", "kept", "DELETE a")))
	for i := range 5 * maxRemembered {
		events := c.Read(Caller, []byte(pg("P", strconv.Itoa(i), "SELECT b")+pg("B", "", "kept")+execute))
		if len(events) != 1 || events[0].Summary != "DELETE a" {
			t.Fatalf("after %d others: %+v", i, events)
		}
	}
}

func TestSQL(t *testing.T) {
	for _, test := range []struct {
		sql, verb, summary string
		upkeep             bool
	}{
		{"-- name: Add\n  insert into t2 (a)\n\tvalues ('it''s', -1.5e3, .5, 0xFF, $12);", "INSERT", "insert into t2 (a) values (?, -?, ?, ?, $12)", false},
		{`SELECT E'a\'secret', 'b\', "it's 1", x$1`, "SELECT", `SELECT ?, ?, "it's 1", x$1`, false},
		{"SELECT e'a'\n'\\' secret', date'2020'", "SELECT", "SELECT ? ?, date?", false},
		{"DO $$ secret $$; DO $a$ $$ secret $b$ $a$ x", "DO", "DO ?; DO ? x", false},
		{"/* a /* secret */ 'secret */(SELECT/**/b)", "SELECT", "(SELECT b)", false},
		{"SELECT 'secret", "SELECT", "SELECT ?", false},
		{"SELECT $a$ secret", "SELECT", "SELECT ?", false},
		{"frobnicate", "other", "frobnicate", false},
		{"select 1;", "SELECT", "select ?", true},
		{"SET a = 'b'", "SET", "SET a = ?", true},
		{"SET a = 1; DELETE b", "SET", "SET a = ?; DELETE b", false},
		{";", "PING", "PING", true},
	} {
		if r := sqlRequest([]byte(test.sql), false, false); r.verb != test.verb || r.summary != test.summary || r.upkeep != test.upkeep {
			t.Errorf("%q: got %+v, want %+v", test.sql, r, test)
		}
	}
}
