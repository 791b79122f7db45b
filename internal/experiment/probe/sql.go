package probe

import (
	"context"
	"errors"
	"net"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

// A statement is an SQL probe with its values filled in. Each has a connection of its own, so that a driver never sends it twice.
type statement struct {
	scenarios.SQLProbe
	readOnly bool
	// dial reaches the probe's address, and no other that a driver or a server may ask for.
	dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// An sqlError is an error that the server reported.
type sqlError struct{ state, message string }

func (e sqlError) Error() string { return e.state }

var sqlState = regexp.MustCompile(`^[0-9A-Z]{5}$`)

func (e env) Query(ctx context.Context, probe scenarios.SQLProbe) (scenarios.SQLResult, error) {
	fill := e.filler()
	s := statement{SQLProbe: probe, readOnly: e.observing}
	s.Database, s.User, s.Password = fill.Text(probe.Database), fill.Text(probe.User), fill.Text(probe.Password)
	s.Args, _ = fill.JSON(field.ListOf(probe.Args)).Items()
	var traffic atomic.Int64
	s.dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := e.Namespace.Dial(ctx, probe.Address.String())
		if err != nil {
			return nil, err
		}
		return boundedConn{conn, &traffic}, nil
	}
	if fill.Err != nil {
		return scenarios.SQLResult{}, unsent{fill.Err}
	}
	run := s.onPostgres
	if probe.Engine == scenarios.MySQL {
		run = s.onMySQL
	}
	result, err := run(ctx)
	if traffic.Load() > maxTraffic {
		return scenarios.SQLResult{}, scenarios.ErrTooLong
	} else if reported, ok := errors.AsType[sqlError](err); ok {
		// The state reaches evidence, so the server does not get to choose just any text.
		if !sqlState.MatchString(reported.state) || reported.state == scenarios.SQLSuccess {
			reported.state = "HY000"
		}
		e.explain(probe.Address.Host+" answered sqlstate "+reported.state, reported.message)
		return scenarios.SQLResult{State: reported.state, Message: reported.message}, nil
	} else if err != nil && ctx.Err() == nil {
		e.explain("an sql probe of "+probe.Address.Host+" failed", err.Error())
	}
	return result, err
}

// maxTraffic bounds all that a server may send for one probe, with the overhead of its protocol.
const maxTraffic = 16 * scenarios.MaxAnswer

// A boundedConn fails after maxTraffic, because a driver may hold a whole row in memory before we can measure it.
type boundedConn struct {
	net.Conn
	read *atomic.Int64
}

func (c boundedConn) Read(p []byte) (int, error) {
	if c.read.Load() > maxTraffic {
		return 0, scenarios.ErrTooLong
	}
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

// A column says how to read its cells, which both engines send as text.
type column struct {
	name string
	read func(text []byte) field.Value
}

func asText(text []byte) field.Value { return field.String(string(text)) }

// asJSON reads numbers too. What is not JSON, such as NaN, stays text.
func asJSON(text []byte) field.Value {
	if value, err := field.Parse(text); err == nil {
		return value
	}
	return asText(text)
}

// A table collects rows, up to the size of an answer.
type table struct {
	columns []column
	rows    []field.Value
	size    int
}

func (t *table) addColumn(name string, read func([]byte) field.Value) error {
	if slices.ContainsFunc(t.columns, func(c column) bool { return c.name == name }) {
		return mistake("two of its columns have the same name; rename one with AS")
	}
	t.columns = append(t.columns, column{name, read})
	return nil
}

// addRow takes nil for NULL.
func (t *table) addRow(cells [][]byte) error {
	if len(cells) != len(t.columns) {
		return Failure("a row of its answer does not fit the columns")
	}
	row := field.Set{}
	for i, c := range t.columns {
		if row[c.name] = (field.Value{}); cells[i] != nil {
			row[c.name] = c.read(cells[i])
		}
		t.size += len(cells[i])
	}
	if t.size += max(len(cells), 1); t.size > scenarios.MaxAnswer {
		return scenarios.ErrTooLong
	}
	t.rows = append(t.rows, field.MapOf(row))
	return nil
}

func (t *table) result(affected int) scenarios.SQLResult {
	return scenarios.SQLResult{State: scenarios.SQLSuccess, Rows: t.rows, Affected: affected}
}
