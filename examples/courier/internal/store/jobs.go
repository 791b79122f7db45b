package store

import (
	"context"

	"github.com/shakedown/shakedown/examples/courier/internal/job"
)

// Create stores a job together with its message, so that neither can exist without the other.
func (s *Store) Create(ctx context.Context, id, profile string, order job.Order) error {
	return s.exec(ctx, "create job", `
		WITH created AS (INSERT INTO jobs (id, profile, cases) VALUES ($1, $2, $3) RETURNING *)
		INSERT INTO messages (job, generation, cases, text) SELECT id, generation, cases, $4 FROM created`,
		id, profile, order.Cases, order.Text)
}

// Revise begins a finished job's next generation.
func (s *Store) Revise(ctx context.Context, id, profile string, order job.Order) error {
	if _, err := s.State(ctx, id); err != nil {
		return err
	}
	return s.change(ctx, "revise job", job.ErrConflict, `
		WITH revised AS (
			UPDATE jobs SET generation = generation + 1, profile = $2, cases = $3, status = 'queued',
				retries = 0, holder = NULL, lease_until = NULL, version = version + 1
			WHERE id = $1 AND status IN ('completed', 'failed') AND cases <= $3 RETURNING *)
		INSERT INTO messages (job, generation, cases, text) SELECT id, generation, cases, $4 FROM revised`,
		id, profile, order.Cases, order.Text)
}

// Finish ends a job for the holder of its lease. It spends the lease, so a repeated callback changes nothing.
func (s *Store) Finish(ctx context.Context, result job.Result) error {
	return s.exec(ctx, "finish job", `
		WITH finished AS (
			UPDATE jobs SET status = CASE $3 WHEN '' THEN 'completed' ELSE 'failed' END,
				completions = completions + 1, holder = NULL, lease_until = NULL, version = version + 1
			WHERE id = $1 AND holder = $2 RETURNING id)
		INSERT INTO notes SELECT id, $3, $2 FROM finished WHERE $3 <> ''`,
		result.Job, result.Token, string(result.Failure))
}

// Report reads a job in one snapshot.
func (s *Store) Report(ctx context.Context, id string) (job.Report, error) {
	var report job.Report
	err := s.pool.QueryRow(ctx, `
		SELECT json_build_object(
			'id', id, 'status', status, 'generation', generation, 'retries', retries, 'completions', completions,
			'outputs', ARRAY(
				SELECT json_build_object('id', o.id, 'case', case_no, 'generation', o.generation, 'profile', o.profile, 'worker', worker)
				FROM outputs o WHERE job = $1 ORDER BY case_no),
			'calls', (SELECT json_object_agg(state, n) FROM (SELECT state, count(*) n FROM calls WHERE job = $1 GROUP BY state) c),
			'failure_codes', ARRAY(
				SELECT code FROM notes WHERE job = $1 AND code NOT IN ('dispatch_delayed', 'handover', 'stale_message')
				UNION SELECT 'call_' || state FROM calls WHERE job = $1 AND state IN ('ambiguous', 'rejected')
				ORDER BY 1),
			'handovers', (SELECT count(*) FROM notes WHERE job = $1 AND code = 'handover'),
			'stale_messages', (SELECT count(*) FROM notes WHERE job = $1 AND code = 'stale_message'),
			'delayed_messages', (SELECT count(*) FROM notes WHERE job = $1 AND code = 'dispatch_delayed'),
			'unsent_messages', (SELECT count(*) FROM messages WHERE job = $1 AND sent < wanted),
			'open_replays', (SELECT count(*) FROM messages WHERE job = $1 AND replaying),
			'replays', (SELECT sum(greatest(sent - 1, 0)) FROM messages WHERE job = $1))
		FROM jobs WHERE id = $1`, id).Scan(&report)
	return report, explain("read job", err, job.ErrNotFound)
}

// Label reads one case's output.
func (s *Store) Label(ctx context.Context, id string, number int) ([]byte, error) {
	var label []byte
	err := s.pool.QueryRow(ctx, `SELECT label FROM outputs WHERE job = $1 AND case_no = $2`, id, number).Scan(&label)
	return label, explain("read label", err, job.ErrNotFound)
}
