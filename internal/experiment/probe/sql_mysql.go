package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"regexp"

	"github.com/go-sql-driver/mysql"

	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

func (s statement) onMySQL(ctx context.Context) (scenarios.SQLResult, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DialFunc, config.Logger = "tcp", s.Address.String(), s.dial, &mysql.NopLogger{}
	config.DBName, config.User, config.Passwd = s.Database, s.User, s.Password
	// TLS is used if the server offers it, with any certificate, as for HTTPS.
	config.TLS, config.AllowFallbackToPlaintext = &tls.Config{InsecureSkipVerify: true, ServerName: s.Address.Host}, true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return scenarios.SQLResult{}, unsent{err}
	}
	db := sql.OpenDB(connector)
	defer func() { _ = db.Close() }()
	conn, err := db.Conn(ctx)
	if err != nil {
		return scenarios.SQLResult{}, unsent{mysqlError(err)}
	}
	defer func() { _ = conn.Close() }()
	result, err := s.queryMySQL(ctx, conn)
	return result, mysqlError(err)
}

func (s statement) queryMySQL(ctx context.Context, conn *sql.Conn) (result scenarios.SQLResult, err error) {
	if s.readOnly {
		// A statement such as DROP TABLE ends the transaction before it runs, so the session is read-only too.
		for _, guard := range []string{"SET SESSION TRANSACTION READ ONLY", "START TRANSACTION READ ONLY"} {
			if _, err := conn.ExecContext(ctx, guard); err != nil {
				return result, err
			}
		}
	}
	args := make([]any, len(s.Args))
	for i, arg := range s.Args {
		if args[i] = arg.Native(); arg.Kind() == field.KindList || arg.Kind() == field.KindMap {
			args[i] = arg.String()
		}
	}
	rows, err := conn.QueryContext(ctx, s.Query, args...)
	if err != nil {
		return result, err
	}
	t, err := readMySQL(rows)
	result = t.result(len(t.rows))
	if err = cmp.Or(err, rows.Close()); err == nil && len(t.columns) == 0 {
		err = conn.QueryRowContext(ctx, "SELECT GREATEST(ROW_COUNT(), 0)").Scan(&result.Affected)
	}
	return result, err
}

var mysqlNumberOrJSON = regexp.MustCompile(`^(UNSIGNED )?((TINY|SMALL|MEDIUM|BIG)?INT|DECIMAL|FLOAT|DOUBLE|YEAR|JSON)$`)

func readMySQL(rows *sql.Rows) (t table, err error) {
	types, err := rows.ColumnTypes()
	if err != nil {
		return t, err
	}
	cells, targets := make([][]byte, len(types)), make([]any, len(types))
	for i, c := range types {
		read := asText
		if mysqlNumberOrJSON.MatchString(c.DatabaseTypeName()) {
			read = asJSON
		}
		if err := t.addColumn(c.Name(), read); err != nil {
			return t, err
		}
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return t, err
		} else if err := t.addRow(cells); err != nil {
			return t, err
		}
	}
	return t, rows.Err()
}

func mysqlError(err error) error {
	if reported, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return sqlError{string(reported.SQLState[:]), reported.Message}
	}
	return err
}
