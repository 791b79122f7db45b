package protocol

import (
	"bytes"
	"strings"
)

var (
	sqlVerbs = newWords(`ABORT ALTER ANALYZE BEGIN CALL CHECKPOINT CLOSE CLUSTER COMMENT COMMIT COPY CREATE DEALLOCATE
		DECLARE DELETE DISCARD DO DROP END EXECUTE EXPLAIN FETCH GRANT INSERT LISTEN LOCK MERGE MOVE NOTIFY PREPARE
		REFRESH REINDEX RELEASE RESET REVOKE ROLLBACK SAVEPOINT SELECT SET SHOW START TABLE TRUNCATE UNLISTEN UPDATE
		VACUUM VALUES WITH`)
	sqlUpkeep = newWords(`DEALLOCATE DISCARD RESET SET SHOW`)
)

// sqlRequest describes a PostgreSQL statement, or the beginning of one that was cut.
func sqlRequest(sql []byte, cut, backslashes bool) request {
	summary := strings.TrimRight(maskSQL(sql, backslashes), "; ")
	if summary == "" && !cut {
		// Drivers test a connection with an empty statement.
		return housekeeping("postgres", "PING")
	}
	word := strings.TrimLeft(summary, "(; ")
	word = word[:span([]byte(word), isNamePart)]
	r := request{protocol: "postgres", verb: sqlVerbs.verb(strings.ToUpper(word)), summary: printable(summary)}
	alone := !cut && len(summary) < maxSummary-2 && !strings.Contains(summary, ";")
	r.upkeep = alone && (sqlUpkeep.has(r.verb) || bytes.EqualFold(bytes.Trim(sql, "; \n"), []byte("SELECT 1")))
	return r
}

// maskSQL puts ? for each string and number, and one space for any run of space and comments. It stops once it has
// enough for a summary.
func maskSQL(sql []byte, backslashes bool) string {
	masked := make([]byte, 0, maxSummary)
	// escapes outlasts a string, since the next line may continue it.
	escapes, spaced := backslashes, false
	for len(sql) > 0 && len(masked) <= maxSummary {
		if n := sqlSpace(sql); n > 0 {
			sql, spaced = sql[n:], len(masked) > 0
			continue
		}
		if spaced {
			masked, spaced = append(masked, ' '), false
		}
		if len(sql) > 1 && sql[1] == '\'' && (sql[0] == 'E' || sql[0] == 'e') {
			sql, escapes = sql[1:], true
		}
		escapes = backslashes || escapes && sql[0] == '\''
		n, literal := sqlToken(sql, escapes)
		if literal {
			masked = append(masked, '?')
		} else {
			masked = append(masked, sql[:n]...)
		}
		sql = sql[n:]
	}
	return string(masked)
}

// sqlSpace is the length of the space or the comment at the start of sql.
func sqlSpace(sql []byte) int {
	if bytes.HasPrefix(sql, []byte("--")) {
		return span(sql, func(b byte) bool { return b != '\n' && b != '\r' })
	}
	if !bytes.HasPrefix(sql, []byte("/*")) {
		return span(sql, isSpace)
	}
	for i, depth := 0, 0; i+1 < len(sql); i++ {
		switch string(sql[i : i+2]) {
		case "/*":
			i, depth = i+1, depth+1
		case "*/":
			if i, depth = i+1, depth-1; depth == 0 {
				return i + 1
			}
		}
	}
	return len(sql)
}

// sqlToken is the length of the token at the start of sql. One that is never closed takes all the rest.
func sqlToken(sql []byte, escapes bool) (n int, literal bool) {
	switch first := sql[0]; {
	case first == '\'':
		return quoted(sql, escapes), true
	case first == '"':
		return quoted(sql, false), false
	case first == '$' && len(sql) > 1 && isDigit(sql[1]):
		return 1 + span(sql[1:], isDigit), false
	case first == '$':
		return dollarQuoted(sql), true
	case isDigit(first) || first == '.' && len(sql) > 1 && isDigit(sql[1]):
		return span(sql, func(b byte) bool { return isNamePart(b) || b == '.' }), true
	case isNamePart(first):
		return span(sql, func(b byte) bool { return isNamePart(b) || b == '$' }), false
	}
	return 1, false
}

func quoted(sql []byte, escapes bool) int {
	for i := 1; i < len(sql); i++ {
		switch {
		case sql[i] == '\\' && escapes, sql[i] == sql[0] && i+1 < len(sql) && sql[i+1] == sql[0]:
			i++
		case sql[i] == sql[0]:
			return i + 1
		}
	}
	return len(sql)
}

func dollarQuoted(sql []byte) int {
	tag := sql[:min(len(sql), span(sql[1:], isNamePart)+2)]
	if end := bytes.Index(sql[len(tag):], tag); end >= 0 && tag[len(tag)-1] == '$' {
		return end + 2*len(tag)
	}
	return len(sql)
}

// span counts the bytes at the start of text that belong.
func span(text []byte, belongs func(byte) bool) int {
	n := 0
	for n < len(text) && belongs(text[n]) {
		n++
	}
	return n
}

func isNamePart(b byte) bool { return isLetter(b) || isDigit(b) || b == '_' || b >= 0x80 }
