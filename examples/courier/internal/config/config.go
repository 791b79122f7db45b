// Package config reads courier's settings from the environment.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// Config is shared by the API and the workers.
type Config struct {
	Listen      string
	DatabaseURL string
	BrokerURL   string
	APIURL      string
	PaymentsURL string

	// Profile names the execution configuration. All of a job's outputs must be made under one.
	Profile string
	// Concurrency is the most jobs that a worker runs at once.
	Concurrency int
	// DatabaseTimeout bounds one statement. It must leave room for a whole label on a slow link.
	DatabaseTimeout time.Duration

	Protections
}

// Protections are the ways in which courier survives faults. The defaults are the safe ones: the switches
// exist to show what each is for.
type Protections struct {
	// Outbox keeps a job's message in the database until the broker has taken it.
	Outbox bool
	// Heartbeat tells the broker that a message is still being worked on.
	Heartbeat bool
	// Resume continues a job from its records. Without it, every delivery is new work.
	Resume bool
	// Fencing refuses writes from a worker whose lease has passed to another.
	Fencing bool
	// Drain finishes the case in hand before a worker exits.
	Drain bool
	// RetryDatabase waits out database errors rather than failing the job.
	RetryDatabase bool
	// RetryCallback repeats the callback until the API has answered.
	RetryCallback bool
	// ObeyRetryAfter waits for as long as a busy payment service asks.
	ObeyRetryAfter bool
	// CheckMemory admits a job only when there is memory for it.
	CheckMemory bool
	// CheckProfile declines jobs that were accepted under another profile.
	CheckProfile bool
	// CheckGeneration drops messages about a superseded generation.
	CheckGeneration bool

	// RetryAmbiguous repeats a call whose outcome is unknown, and so may pay twice.
	RetryAmbiguous bool
	// LivenessNeedsDatabase has Kubernetes restart healthy workers whenever the database is away.
	LivenessNeedsDatabase bool
}

// Load applies the defaults, and reports every variable that it cannot read.
func Load(getenv func(string) string) (Config, error) {
	e := &environment{getenv: getenv}
	cfg := Config{
		Listen:          cmp.Or(getenv("COURIER_LISTEN"), ":8080"),
		DatabaseURL:     cmp.Or(getenv("COURIER_DATABASE_URL"), "postgres://courier@postgres:5432/postgres?sslmode=disable"),
		BrokerURL:       cmp.Or(getenv("COURIER_BROKER_URL"), "nats://nats:4222"),
		APIURL:          cmp.Or(getenv("COURIER_API_URL"), "http://api:8080"),
		PaymentsURL:     cmp.Or(getenv("COURIER_PAYMENTS_URL"), "http://payments/charges"),
		Profile:         cmp.Or(getenv("COURIER_PROFILE"), "default"),
		Concurrency:     positive(e, "COURIER_CONCURRENCY", 4, strconv.Atoi),
		DatabaseTimeout: positive(e, "COURIER_DATABASE_TIMEOUT", 15*time.Second, time.ParseDuration),
		Protections: Protections{
			Outbox:                e.flag("COURIER_OUTBOX", true),
			Heartbeat:             e.flag("COURIER_HEARTBEAT", true),
			Resume:                e.flag("COURIER_RESUME", true),
			Fencing:               e.flag("COURIER_FENCING", true),
			Drain:                 e.flag("COURIER_DRAIN", true),
			RetryDatabase:         e.flag("COURIER_RETRY_DATABASE", true),
			RetryCallback:         e.flag("COURIER_RETRY_CALLBACK", true),
			ObeyRetryAfter:        e.flag("COURIER_OBEY_RETRY_AFTER", true),
			CheckMemory:           e.flag("COURIER_CHECK_MEMORY", true),
			CheckProfile:          e.flag("COURIER_CHECK_PROFILE", true),
			CheckGeneration:       e.flag("COURIER_CHECK_GENERATION", true),
			RetryAmbiguous:        e.flag("COURIER_RETRY_AMBIGUOUS", false),
			LivenessNeedsDatabase: e.flag("COURIER_LIVENESS_NEEDS_DATABASE", false),
		},
	}
	return cfg, errors.Join(e.problems...)
}

type environment struct {
	getenv   func(string) string
	problems []error
}

func (e *environment) flag(name string, fallback bool) bool {
	text := cmp.Or(e.getenv(name), strconv.FormatBool(fallback))
	value, err := strconv.ParseBool(text)
	if err != nil {
		e.problems = append(e.problems, fmt.Errorf("%s is %q; write true or false", name, text))
	}
	return value
}

func positive[T int | time.Duration](e *environment, name string, fallback T, parse func(string) (T, error)) T {
	text := cmp.Or(e.getenv(name), fmt.Sprint(fallback))
	value, err := parse(text)
	if err != nil || value <= 0 {
		e.problems = append(e.problems, fmt.Errorf("%s is %q; write a positive value, such as %v", name, text, fallback))
	}
	return value
}
