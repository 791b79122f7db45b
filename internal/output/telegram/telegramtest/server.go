// Package telegramtest is a loopback server that answers sendMessage as the Bot API documents it.
package telegramtest

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/shakedown/shakedown/internal/output/telegram"
)

// The only bot and chat that a new server knows.
const (
	Token       = "1234:loopback-secret"
	Chat  int64 = -4001
)

// A Message is one that the server accepted.
type Message struct {
	Chat int64
	// HTML is what was sent, and Text what a reader sees.
	HTML, Text string
}

// A Server stands in for Telegram until its test ends.
type Server struct {
	url string

	mu       sync.Mutex
	chat     int64
	refusals []answer
	messages []Message
}

type answer struct {
	OK          bool       `json:"ok"`
	Result      *sent      `json:"result,omitempty"`
	Code        int        `json:"error_code,omitempty"`
	Description string     `json:"description,omitempty"`
	Parameters  parameters `json:"parameters,omitzero"`
}

type parameters struct {
	RetryAfter int   `json:"retry_after,omitempty"`
	MigrateTo  int64 `json:"migrate_to_chat_id,omitempty"`
}

type sent struct {
	ID   int    `json:"message_id"`
	Text string `json:"text"`
}

// New starts a server.
func New(t testing.TB) *Server {
	s := &Server{chat: Chat}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// Config points a sender at the server.
func (s *Server) Config() telegram.Config {
	return telegram.Config{Token: Token, Chat: strconv.FormatInt(Chat, 10), BaseURL: s.url}
}

// Messages lists what was accepted, in order.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// Throttle answers one more request with 429 and retry_after.
func (s *Server) Throttle(seconds int) {
	refusal := refuse(http.StatusTooManyRequests, fmt.Sprintf("retry after %d", seconds))
	refusal.Parameters.RetryAfter = seconds
	s.queue(refusal)
}

// Fail answers one more request with an error status.
func (s *Server) Fail(status int) { s.queue(refuse(status, "")) }

// Move upgrades the group to a supergroup with another number.
func (s *Server) Move(chat int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chat = chat
}

func (s *Server) queue(refusal answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals = append(s.refusals, refusal)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	a := s.answer(r)
	w.Header().Set("Content-Type", "application/json")
	if a.Parameters.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(a.Parameters.RetryAfter))
	}
	w.WriteHeader(max(a.Code, http.StatusOK))
	_ = json.NewEncoder(w).Encode(a)
}

func (s *Server) answer(r *http.Request) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	method, known := strings.CutPrefix(r.URL.Path, "/bot"+Token+"/")
	chat, _ := strconv.ParseInt(r.FormValue("chat_id"), 10, 64)
	switch {
	case !known:
		return refuse(http.StatusUnauthorized, "")
	case !strings.EqualFold(method, "sendMessage"):
		return refuse(http.StatusNotFound, "method not found")
	case len(s.refusals) > 0:
		refusal := s.refusals[0]
		s.refusals = s.refusals[1:]
		return refusal
	case chat == Chat && s.chat != Chat:
		refusal := refuse(http.StatusBadRequest, "group chat was upgraded to a supergroup chat")
		refusal.Parameters.MigrateTo = s.chat
		return refusal
	case chat != s.chat:
		return refuse(http.StatusBadRequest, "chat not found")
	}
	message := Message{Chat: chat, HTML: r.FormValue("text"), Text: r.FormValue("text")}
	if r.FormValue("parse_mode") == "HTML" {
		var err error
		if message.Text, err = visible(message.HTML); err != nil {
			return refuse(http.StatusBadRequest, "can't parse entities: "+err.Error())
		}
	}
	switch units := len(utf16.Encode([]rune(message.Text))); {
	case units == 0:
		return refuse(http.StatusBadRequest, "message text is empty")
	case units > 4096 || len(message.HTML) > 32<<10:
		return refuse(http.StatusBadRequest, "message is too long")
	}
	s.messages = append(s.messages, message)
	return answer{OK: true, Result: &sent{ID: len(s.messages), Text: message.Text}}
}

func refuse(status int, why string) answer {
	return answer{Code: status, Description: strings.TrimSuffix(http.StatusText(status)+": "+why, ": ")}
}

// visible parses Telegram's HTML, which like XML needs every tag closed and every < and & escaped.
func visible(markup string) (string, error) {
	var text strings.Builder
	decoder := xml.NewDecoder(strings.NewReader(markup))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return text.String(), nil
		}
		if err != nil {
			return "", err
		}
		switch token := token.(type) {
		case xml.CharData:
			text.Write(token)
		case xml.StartElement:
			if !slices.Contains([]string{"a", "b", "blockquote", "code", "i", "pre", "s", "u"}, token.Name.Local) {
				return "", fmt.Errorf("unsupported start tag %q", token.Name.Local)
			}
		}
	}
}
