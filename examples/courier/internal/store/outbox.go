package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/shakedown/shakedown/examples/courier/internal/job"
)

// Unsent lists the messages that the broker has yet to take.
func (s *Store) Unsent(ctx context.Context) ([]job.Message, error) {
	// CollectRows reports the query's error.
	rows, _ := s.pool.Query(ctx, `SELECT job, generation, cases, text, wanted FROM messages WHERE sent < wanted`)
	messages, err := pgx.CollectRows(rows, pgx.RowToStructByPos[job.Message])
	return messages, explain("read outbox", err, nil)
}

// MarkSent records that the broker has taken a message.
func (s *Store) MarkSent(ctx context.Context, m job.Message) error {
	return s.exec(ctx, "mark message sent",
		`UPDATE messages SET sent = greatest(sent, $3) WHERE job = $1 AND generation = $2`, m.Job, m.Generation, m.Copy)
}

// Abandon gives up on a message, and fails its job.
func (s *Store) Abandon(ctx context.Context, m job.Message) error {
	return s.exec(ctx, "abandon message", `
		WITH dropped AS (UPDATE messages SET wanted = sent WHERE job = $1 AND generation = $2),
			failed AS (UPDATE jobs SET status = 'failed', version = version + 1 WHERE id = $1 AND status = 'queued')
		INSERT INTO notes VALUES ($1, $3, $4) ON CONFLICT DO NOTHING`, m.Job, m.Generation, job.DispatchFailed, m.ID())
}

// Replay asks for one more copy of a generation's message. Asking again does nothing while the replay is open.
func (s *Store) Replay(ctx context.Context, id string, generation int) error {
	return s.change(ctx, "replay message", job.ErrNotFound,
		`UPDATE messages SET wanted = CASE WHEN replaying THEN wanted ELSE sent + 1 END, replaying = true
		WHERE job = $1 AND generation = $2`, id, generation)
}

// CancelReplay closes a replay, and withdraws its copy if that has not been sent. The first copy is always wanted.
func (s *Store) CancelReplay(ctx context.Context, id string, generation int) error {
	return s.change(ctx, "cancel replay", job.ErrNotFound,
		`UPDATE messages SET wanted = greatest(sent, 1), replaying = false WHERE job = $1 AND generation = $2`, id, generation)
}
