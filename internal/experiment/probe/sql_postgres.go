package probe

import (
	"context"
	"crypto/tls"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

func (s statement) onPostgres(ctx context.Context) (scenarios.SQLResult, error) {
	config, err := s.postgresConfig()
	if err != nil {
		return scenarios.SQLResult{}, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return scenarios.SQLResult{}, unsent{postgresError(err)}
	}
	defer func() { _ = conn.Close(ctx) }()
	if s.readOnly {
		// After its first query a transaction cannot become writable. It is never committed.
		if err := conn.Exec(ctx, "BEGIN READ ONLY; SELECT 1").Close(); err != nil {
			return scenarios.SQLResult{}, postgresError(err)
		}
	}
	args := make([][]byte, len(s.Args))
	for i, arg := range s.Args {
		if arg.Native() != nil {
			args[i] = []byte(arg.Text())
		}
	}
	// This form of a query takes only one statement, and lets the server choose the types of the arguments.
	rows := conn.ExecParams(ctx, s.Query, args, nil, nil, nil)
	var t table
	for _, f := range rows.FieldDescriptions() {
		if err := t.addColumn(f.Name, postgresReader(f.DataTypeOID)); err != nil {
			return scenarios.SQLResult{}, err
		}
	}
	for rows.NextRow() {
		if err := t.addRow(rows.Values()); err != nil {
			return scenarios.SQLResult{}, err
		}
	}
	tag, err := rows.Close()
	return t.result(max(int(tag.RowsAffected()), len(t.rows))), postgresError(err)
}

// postgresConfig overrides all that the driver takes from PG variables and from files in the home directory. Those are
// the operator's, and the server is the candidate's.
func (s statement) postgresConfig() (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig("host=probe port=5432 user=probe password=probe connect_timeout=0 target_session_attrs=any " +
		"sslmode=disable sslnegotiation=postgres sslrootcert='' sslcert='' sslkey='' sslcertmode=disable channel_binding=prefer require_auth='' " +
		"min_protocol_version=3.0 max_protocol_version=3.0")
	if err != nil {
		return nil, mistake("PostgreSQL's driver cannot start; unset PGSERVICE for the worker")
	}
	config.Host, config.Database, config.User, config.Password = s.Address.Host, s.Database, s.User, s.Password
	config.RuntimeParams = map[string]string{"application_name": "shakedown", "client_encoding": "UTF8"}
	config.DialFunc = s.dial
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	config.MaxProtocolMessageBodyLen = 2 * scenarios.MaxAnswer
	// TLS is used if the server offers it, with any certificate, as for HTTPS.
	config.TLSConfig = &tls.Config{InsecureSkipVerify: true, ServerName: s.Address.Host}
	config.Fallbacks = []*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port}}
	return config, nil
}

func postgresError(err error) error {
	if reported, ok := errors.AsType[*pgconn.PgError](err); ok {
		return sqlError{reported.Code, reported.Message}
	} else if _, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		return scenarios.ErrTooLong
	}
	return err
}

func postgresReader(oid uint32) func([]byte) field.Value {
	switch oid {
	case pgtype.BoolOID:
		return func(text []byte) field.Value { return field.Bool(string(text) == "t") }
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID, pgtype.JSONOID, pgtype.JSONBOID:
		return asJSON
	}
	return asText
}
