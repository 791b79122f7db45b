//go:build real && linux

package probe

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shakedown/shakedown/internal/host/programs"
	"github.com/shakedown/shakedown/internal/model/field"
	"github.com/shakedown/shakedown/scenarios"
)

const password = `p@ss 'canary"`

// A database is a real server on loopback, with a user app whose password is password.
type database struct {
	t         *testing.T
	dir, port string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command runs a program in a user namespace in which it is not root, since PostgreSQL refuses to be.
func (d database) command(program string, args ...string) *exec.Cmd {
	const nobody = 65534
	path, err := programs.Path(d.t.Context(), program, os.Stderr)
	must(d.t, err)
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.dir, d.t.Output(), d.t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

func (d database) file(name, text string) string {
	path := filepath.Join(d.dir, name)
	must(d.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (d database) postgres() *exec.Cmd {
	must(d.t, d.command("initdb", "-D", "data", "--no-sync", "--username=app", "--auth=scram-sha-256", "--pwfile", d.file("password", password)).Run())
	return d.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", d.port, "-k", "", "-F")
}

func (d database) mysql() *exec.Cmd {
	data := "--datadir=" + filepath.Join(d.dir, "data")
	must(d.t, d.command("mysqld", "--no-defaults", "--initialize-insecure", data).Run())
	setup := fmt.Sprintf("CREATE DATABASE shop;\nCREATE USER app IDENTIFIED BY %q;\nGRANT ALL ON shop.* TO app;\n", password)
	return d.command("mysqld", "--no-defaults", data, "--bind-address=127.0.0.1", "--port="+d.port, "--socket=socket", "--mysqlx=OFF", "--init-file="+d.file("setup.sql", setup))
}

type engine struct {
	name, database string
	start          func(database) *exec.Cmd
	// arg is the first argument in a query, sleep a query that hangs, and long one with more than 1 MiB of rows.
	arg, sleep, long string
	// values is a query for each type of column, and want its row.
	values, want string
}

var engines = []engine{{
	name: scenarios.Postgres, database: "postgres", start: database.postgres, arg: "$1", sleep: "SELECT pg_sleep(60)", long: "SELECT repeat('x', 3000000)",
	values: `SELECT 9007199254740993 AS i, 1.50 AS d, '7' AS s, '' AS e, NULL AS n, true AS b, '{"a": [1]}'::jsonb AS j, DATE '2020-01-02' AS t`,
	want:   `{"i": 9007199254740993, "d": 1.5, "s": "7", "e": "", "n": null, "b": true, "j": {"a": [1]}, "t": "2020-01-02"}`,
}, {
	name: scenarios.MySQL, database: "shop", start: database.mysql, arg: "?", sleep: "SELECT SLEEP(60)", long: "SELECT REPEAT('x', 3000000)",
	values: `SELECT 9007199254740993 AS i, 1.50 AS d, '7' AS s, '' AS e, NULL AS n, true AS b, JSON_OBJECT('a', JSON_ARRAY(1)) AS j, DATE '2020-01-02' AS t`,
	want:   `{"i": 9007199254740993, "d": 1.5, "s": "7", "e": "", "n": null, "b": 1, "j": {"a": [1]}, "t": "2020-01-02"}`,
}}

func (e engine) probe(t *testing.T, query, args, rest string) scenarios.Probe {
	return written(t, fmt.Sprintf(`"sql": {"engine": %q, "address": "db:1", "database": %q, "user": "app", "password": "${password}", "query": %q, "args": [%s]}, %s`,
		e.name, e.database, query, args, rest))
}

const succeeds = `"ok": "sqlstate == '00000'"`

func knowing(password string) *Scope {
	return NewScope(field.Set{"password": field.String(password), "odd": field.String(`'); DROP TABLE orders; --`)}, Memory{})
}

// serve starts the server, and returns once it has made the table orders.
func (e engine) serve(t *testing.T) *Prober {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	server := e.start(database{t, t.TempDir(), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)})
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
	})
	p, n := serve(t, nil)
	n.servers["db:1"] = listener.Addr().String()
	create := e.probe(t, "CREATE TABLE orders (id integer UNIQUE, note text)", "", succeeds)
	for deadline, tick := time.Now().Add(2*time.Minute), time.Tick(100*time.Millisecond); ; <-tick {
		if _, err := p.Act(t.Context(), create, knowing(password)); err == nil {
			return p
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestSQL(t *testing.T) {
	// The operator's own settings for PostgreSQL must not reach the candidate's server.
	for name, value := range map[string]string{"PGPASSWORD": password, "PGOPTIONS": "-c nonsense=1", "PGSSLMODE": "verify-full", "PGTARGETSESSIONATTRS": "standby"} {
		t.Setenv(name, value)
	}
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			p, scope := e.serve(t), knowing(password)
			observe := func(query, args, rest string) (field.Set, error) {
				return p.Observe(t.Context(), e.probe(t, query, args, rest), scope)
			}
			t.Run("types", func(t *testing.T) {
				wantFields(t, `{"row": `+e.want+`}`)(observe(e.values, "", `"fields": {"row": "rows[0]"}`))
				wantFields(t, `{"rows": []}`)(observe("SELECT id FROM orders", "", `"fields": {"rows": "rows"}`))
			})
			t.Run("a value stays a value", func(t *testing.T) {
				wantFields(t, `{"n": 1}`)(p.Act(t.Context(), e.probe(t, "INSERT INTO orders VALUES (1, "+e.arg+")", `"${odd}"`, `"fields": {"n": "affected"}`), scope))
				wantFields(t, `{"rows": [{"id": 1, "note": "'); DROP TABLE orders; --"}]}`)(observe("SELECT * FROM orders WHERE note = "+e.arg, `"${odd}"`, `"fields": {"rows": "rows"}`))
			})
			t.Run("a stream remembers", func(t *testing.T) {
				stream := e.probe(t, "INSERT INTO orders (id) VALUES ("+e.arg+")", `"${index}"`, succeeds+`, "repeat": {"count": 3, "every": "1ms"}, `+fates)
				wantFields(t, `{"acknowledged": [0, 2], "refused": [1], "unknown": []}`)(streamed(t, p, stream, scope))
			})
			t.Run("an observation changes nothing", func(t *testing.T) {
				for _, query := range []string{"DELETE FROM orders", "DROP TABLE orders", "TRUNCATE orders", "CREATE TABLE other (id integer)", "COMMIT; DELETE FROM orders"} {
					wantSome(t, `{"done": false}`, "got sqlstate")(observe(query, "", `"fields": {"done": "sqlstate == '00000'", "n": "affected"}`))
				}
				wantFields(t, `{"stored": [0, 1, 2]}`)(observe("SELECT id FROM orders ORDER BY id", "", `"fields": {"stored": "rows.map(r, r.id)"}`))
			})
			t.Run("errors say why and quote nothing", func(t *testing.T) {
				for _, c := range []struct{ want, query, password, timeout string }{
					{"got sqlstate 42", "SELECT * FROM canary", password, "1m"},
					{"got sqlstate 28", "SELECT 1", "canary", "1m"},
					{"same name", "SELECT 1 AS canary, 2 AS canary", password, "1m"},
					{"longer than 1 MiB", e.long, password, "1m"},
					{"longer than 1 MiB", strings.Replace(e.long, "3", "30", 1), password, "1m"},
					{"no answer in time", e.sleep, password, "300ms"},
				} {
					fields, err := p.Observe(t.Context(), e.probe(t, c.query, "", `"timeout": "`+c.timeout+`", "fields": {"n": "size(rows)"}`), knowing(c.password))
					if len(fields) > 0 || err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "canary") {
						t.Errorf("want %q and no canary, got %v and %v", c.want, fields, err)
					}
				}
				if fields, err := p.Observe(t.Context(), e.probe(t, "SELECT 1", "", succeeds), knowing("")); err == nil {
					t.Errorf("logged in with no password, and got %v", fields)
				}
			})
		})
	}
}
