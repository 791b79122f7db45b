package scenarios

import (
	"context"
	"strings"

	"github.com/shakedown/shakedown/internal/model/field"
)

// An SQLProbe runs one statement on PostgreSQL or MySQL, in a read-only transaction if it observes. Its answer offers
// sqlstate (00000 for success), message, rows (each a map by column name) and affected.
type SQLProbe struct {
	// Engine is postgres or mysql.
	Engine string `json:"engine"`
	// Address is a Service's host:port.
	Address  Address `json:"address"`
	Database string  `json:"database,omitempty"`
	User     string  `json:"user"`
	Password string  `json:"password,omitempty"`
	// Query refers to its args as $1 and $2 on PostgreSQL, and as ? on MySQL.
	Query string        `json:"query"`
	Args  []field.Value `json:"args,omitempty"`
}

// The engines.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
)

// An SQLResult is the outcome of a statement, or the server's refusal of the connection.
type SQLResult struct {
	State, Message string
	Rows           []field.Value
	// Affected counts the rows that were returned, or else those that were changed.
	Affected int
}

// SQLSuccess is the state of a statement that succeeded.
const SQLSuccess = "00000"

func (s *SQLProbe) check(c checker, at path) {
	if s.Engine != Postgres && s.Engine != MySQL {
		c.Report(at.To("engine"), "the engine %q is not supported; write postgres or mysql (also for MariaDB), or run the store's own client in an exec probe", s.Engine)
	}
	c.address(at.To("address"), s.Address)
	c.text(at.To("user"), s.User)
	c.text(at.To("query"), s.Query)
	if strings.Contains(s.Query, "${") {
		c.Report(at.To("query"), "a value in the query could change what the query does; list it under args, and write $1 (PostgreSQL) or ? (MySQL) in its place")
	}
}

func (*SQLProbe) answer() answerSpec {
	return answerSpec{"an sql answer", []string{"sqlstate", "message", "rows", "affected"}, `sqlstate == "00000"`}
}

// Reach implements ProbeKind.
func (s *SQLProbe) Reach() ProbeReach { return ProbeReach{Service: s.Address, ServiceKey: "address"} }

// Ask implements ProbeKind. A statement that failed has no rows, which is not the same as an empty list of them.
func (s *SQLProbe) Ask(ctx context.Context, env ProbeEnv) (field.Set, error) {
	result, err := env.Query(ctx, *s)
	if err != nil {
		return nil, err
	}
	answer := field.Set{"sqlstate": field.String(result.State), "message": field.String(result.Message)}
	if result.State == SQLSuccess {
		answer["rows"], answer["affected"] = field.ListOf(result.Rows), field.Int(result.Affected)
	}
	return answer, nil
}
