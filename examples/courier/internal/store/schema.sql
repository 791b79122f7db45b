-- One implicit transaction. The lock lets several API pods start at once.
SELECT pg_advisory_xact_lock(1);

CREATE TABLE IF NOT EXISTS jobs (
    id          text PRIMARY KEY,
    status      text NOT NULL DEFAULT 'queued',
    generation  int NOT NULL DEFAULT 1,
    cases       int NOT NULL,
    profile     text NOT NULL,
    retries     int NOT NULL DEFAULT 0,
    completions int NOT NULL DEFAULT 0,
    holder      text, -- the token of the newest lease
    lease_until timestamptz,
    version     bigint NOT NULL DEFAULT 0
);

-- The outbox. A message is due while fewer copies were sent than are wanted.
CREATE TABLE IF NOT EXISTS messages (
    job        text REFERENCES jobs,
    generation int,
    cases      int NOT NULL,
    text       text NOT NULL,
    wanted     int NOT NULL DEFAULT 1,
    sent       int NOT NULL DEFAULT 0,
    replaying  boolean NOT NULL DEFAULT false,
    PRIMARY KEY (job, generation)
);
CREATE INDEX IF NOT EXISTS messages_due ON messages (job) WHERE sent < wanted;

CREATE TABLE IF NOT EXISTS calls (
    job     text REFERENCES jobs,
    case_no int,
    state   text NOT NULL,
    receipt bytea,
    PRIMARY KEY (job, case_no)
);

CREATE TABLE IF NOT EXISTS outputs (
    job        text REFERENCES jobs,
    case_no    int,
    id         uuid NOT NULL DEFAULT gen_random_uuid(),
    generation int NOT NULL,
    profile    text NOT NULL,
    worker     text NOT NULL,
    label      bytea NOT NULL,
    PRIMARY KEY (job, case_no)
);

-- The subject is part of the key, so that noting the same event twice counts it once.
CREATE TABLE IF NOT EXISTS notes (
    job     text REFERENCES jobs,
    code    text,
    subject text,
    PRIMARY KEY (job, code, subject)
);
