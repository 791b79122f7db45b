package protocol

import (
	"strings"
	"testing"
)

const (
	get   = "‸GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	empty = "‸HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
)

var http1Scripts = []script{
	{"keep-alive", []say{
		caller("‸POST /orders/17?card=4242 HTTP/1.1\r\ncontent-length: 18\r\n\r\nGET / HTTP/1.1\r\n\r\n"),
		callee("‸HTTP/1.1 503 Busy\r\nContent-Length: 2\r\n\r\nno"), caller("\r\n", get), callee(empty),
	}, "1> http POST /orders/:id | 1< | 1= 503 | 2> http GET / | 2< | 2= 200"},
	{"pipeline with answers that have no body", []say{
		caller("‸HEAD /a HTTP/1.1\r\n\r\n", get, get, get),
		callee("‸HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n‸HTTP/1.1 204\r\n\r\n‸HTTP/1.1 304 Same\r\nTransfer-Encoding: chunked\r\n\r\n", empty),
	}, "1> http HEAD /a | 2> http GET / | 3> http GET / | 4> http GET / | 1< | 1= 200 | 2< | 2= 204 | 3< | 3= 304 | 4< | 4= 200"},
	{"chunks and trailers", []say{
		caller("‸PUT /a HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: gzip, Chunked\r\n\r\nA;x=y\r\n0\r\n\r\n56789\r\n0\r\n\r\n", get),
		callee("‸HTTP/1.1 201 Made\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nSum: 1\r\n\r\n", empty),
	}, "1> http PUT /a | 2> http GET / | 1< | 1= 201 | 2< | 2= 200"},
	{"interim answers", []say{
		caller("‸PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"), callee("HTTP/1.1 100 Continue\r\n\r\n"),
		caller("ab"), callee("HTTP/1.1 103 Hints\r\nLink: a\r\n\r\n", empty),
	}, "1> http PUT /a | 1< | 1= 200"},
	{"answer before the body", []say{
		caller("‸PUT /a HTTP/1.1\r\nContent-Length: 2\r\n\r\na"), callee(empty), caller("b", get),
	}, "1> http PUT /a | 1< | 1= 200 | 2> http GET /"},
	{"half-close and an answer that a close ends", []say{
		caller("‸GET / HTTP/1.0\n\n"), closes(Caller), callee("‸HTTP/1.0 200 OK\n\nHTTP/1.1 500 x\r\n"), closes(Callee),
	}, "1> http GET / | 1< | 1= 200"},
	{"answer cut short", []say{
		caller(get, get), callee("‸HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc"), closes(Callee),
	}, "1> http GET / | 2> http GET / | 1< | 1= unknown | 2= unknown"},
	{"WebSocket", []say{
		caller("‸GET /ws HTTP/1.1\r\nUpgrade: websocket\r\n\r\n"), callee("‸HTTP/1.1 101 Switching\r\n\r\n"),
		caller("‸\x81\x01a"), callee("‸\x81\x01b"), closes(Callee),
	}, "1> http GET /ws | 1< | 1= 101 | 2> tcp turn | 2< | 2= ok"},
	{"h2c, whose callee goes on at once", []say{
		caller("‸GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n"), callee("‸HTTP/1.1 101 Switching\r\n\r\n‸\x00\x00\x00\x04\x00\x00\x00\x00\x00"),
	}, "1> http GET / | 1< | 1= 101 | 2> tcp turn +callee"},
	{"upgrade refused", []say{
		caller("‸GET /ws HTTP/1.1\r\nUpgrade: websocket\r\n\r\n"), callee(empty), caller(get),
	}, "1> http GET /ws | 1< | 1= 200 | 2> http GET /"},
	{"CONNECT", []say{
		caller("‸CONNECT db:443 HTTP/1.1\r\n\r\n"), callee("‸HTTP/1.1 200 OK\r\n\r\n"), caller("‸\x16\x03\x01\x00\x01\x01"),
	}, "1> http CONNECT | 1< | 1= 200 | 2> tls handshake +upkeep"},
	{"other targets and methods", []say{
		caller("‸GET http://me:secret@shop/a/1 HTTP/1.1\r\n\r\n‸OPTIONS * HTTP/1.1\r\n\r\n‸BREW /tea HTTP/1.1\r\n\r\n"),
	}, "1> http GET /a/:id | 2> http OPTIONS * | 3> http BREW /tea verb=other"},
	{"long lines", []say{
		caller("‸GET /a?", strings.Repeat("q", 5000), " HTTP/1.1\r\nCookie: ", strings.Repeat("c", 5000), "\r\n\r\n", get),
	}, "1> http GET /a | 2> http GET /"},
	{"lengths that disagree", []say{
		caller("‸‸PUT /a HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n"), callee(empty),
	}, "1> http PUT /a | 1= unknown | 2> tcp turn | 2<"},
	{"not HTTP after all", []say{caller(get, "‸\x00\x01"), callee("‸x"), caller(get)},
		"1> http GET / | 1= unknown | 2> tcp turn | 2< | 2= ok | 3> tcp turn"},
}

func TestHTTP1(t *testing.T) { run(t, http1Scripts) }
