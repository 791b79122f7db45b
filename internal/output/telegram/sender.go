package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/shakedown/shakedown/internal/host/home"
)

const sendTimeout = 15 * time.Second

// ErrPermanent marks a refusal that no retry will change, such as a wrong token or an unknown chat.
var ErrPermanent = errors.New("telegram refused the message")

// A RetryAfterError means that Telegram wants a pause before the next try.
type RetryAfterError struct{ Delay time.Duration }

func (e *RetryAfterError) Error() string {
	return fmt.Sprintf("telegram asks for a pause of %s", e.Delay)
}

// Config says which bot writes to which chat.
type Config struct {
	Token string
	// Chat is a chat's number, or a channel's @name.
	Chat string
	// BaseURL defaults to Telegram's own Bot API.
	BaseURL string
}

// A Sender writes to one chat. It is safe for concurrent use.
type Sender struct {
	bot *bot.Bot
	// secret is the part of the token after the bot's public number.
	secret string
	chat   atomic.Pointer[string]
}

var tokenForm = regexp.MustCompile(`^\d+:([\w-]+)$`)

// New validates the settings without calling Telegram.
func New(config Config) (*Sender, error) {
	token := tokenForm.FindStringSubmatch(strings.TrimSpace(config.Token))
	if token == nil {
		return nil, errors.New("the Telegram token is not of the form NUMBER:SECRET; copy it from @BotFather")
	}
	if config.Chat == "" {
		return nil, errors.New("no Telegram chat is set; give a chat's number or a channel's @name")
	}
	base := strings.TrimRight(cmp.Or(config.BaseURL, "https://api.telegram.org"), "/")
	if u, err := url.Parse(base); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("the Telegram API's address is not an http or https URL")
	}
	client, err := bot.New(token[0], bot.WithSkipGetMe(), bot.WithServerURL(base), bot.WithErrorsHandler(func(error) {}))
	if err != nil {
		return nil, fmt.Errorf("set up the Telegram client: %w", err)
	}
	s := &Sender{bot: client, secret: token[1]}
	s.chat.Store(&config.Chat)
	return s, nil
}

// FromSettings makes a sender from the operator's settings, and reads the token that they name.
func FromSettings(settings home.Telegram) (*Sender, error) {
	token, err := settings.Token.Read()
	if err != nil {
		return nil, fmt.Errorf("read the Telegram token: %w", err)
	}
	return New(Config{Token: token, Chat: settings.Chat, BaseURL: settings.API})
}

// Send makes one attempt to deliver the update. Waiting and trying again are left to the caller.
func (s *Sender) Send(ctx context.Context, u Update) error { return s.send(ctx, Compose(u)) }

// SendTest delivers a message that shows that the settings work.
func (s *Sender) SendTest(ctx context.Context) error {
	return s.send(ctx, "🔔 <b>Test message</b>\nShakedown can write to this chat.")
}

func (s *Sender) send(ctx context.Context, message string) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	params := &bot.SendMessageParams{
		ChatID:             *s.chat.Load(),
		Text:               message,
		ParseMode:          models.ParseModeHTML,
		LinkPreviewOptions: &models.LinkPreviewOptions{IsDisabled: bot.True()},
	}
	_, err := s.bot.SendMessage(ctx, params)
	if moved, ok := errors.AsType[*bot.MigrateError](err); ok {
		chat := strconv.Itoa(moved.MigrateToChatID)
		slog.WarnContext(ctx, "the Telegram chat has moved; put its new number in the settings", "chat", chat)
		s.chat.Store(&chat)
		params.ChatID = chat
		_, err = s.bot.SendMessage(ctx, params)
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("send to Telegram: %w", ctx.Err())
	}
	return s.classify(err)
}

// classify never wraps the library's error: the token is part of the URL, which a proxy's answer may
// quote, and Temporal writes an error's whole chain to history.
func (s *Sender) classify(err error) error {
	if busy, ok := errors.AsType[*bot.TooManyRequestsError](err); ok {
		return &RetryAfterError{Delay: time.Duration(max(busy.RetryAfter, 1)) * time.Second}
	}
	cause := fmt.Sprintf("%.300s", strings.ReplaceAll(err.Error(), s.secret, "***"))
	switch {
	case errors.Is(err, bot.ErrorUnauthorized), errors.Is(err, bot.ErrorNotFound):
		return fmt.Errorf("%w: %s; check the token", ErrPermanent, cause)
	case errors.Is(err, bot.ErrorForbidden), errors.Is(err, bot.ErrorBadRequest):
		return fmt.Errorf("%w: %s; check the chat, and that the bot may write to it", ErrPermanent, cause)
	}
	return fmt.Errorf("send to Telegram: %s", cause)
}
