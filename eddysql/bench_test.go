//go:build unix

package eddysql_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddysql"
	"github.com/eddy/eddy/eddytest"
)

type pair struct {
	A string `json:"a"`
	B string `json:"b"`
}

// cpuTime is that of the whole process, and so includes the garbage collector's.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func reportCPU(b *testing.B, since time.Duration) {
	b.ReportMetric(float64(cpuTime(b)-since)/float64(b.N), "cpu-ns/op")
}

// BenchmarkBesidePlainSQLite runs statements over 100,000 messages in 1,000 rooms
// by 1,000 users. The plain side has the same indexes, and prepares only once.
func BenchmarkBesidePlainSQLite(b *testing.B) {
	w, dir := declare(b), b.TempDir()
	w.openOnDisk(dir)
	w.exec(`INSERT INTO users (name, email) SELECT 'user' || value, value || '@example.com' FROM (`+series+`)`, 1000)
	w.exec(`WITH u AS MATERIALIZED (SELECT _id, row_number() OVER () AS n FROM users)
		INSERT INTO messages (room, author, body) SELECT 'room' || ((n + value * 7) % 1000), _id, ? FROM (`+series+`), u`, strings.Repeat("x", 60), 100)
	plain := openPlain(b, filepath.Join(b.TempDir(), "plain.db"))
	must(b, plain.Exec(`PRAGMA journal_mode = wal; PRAGMA cache_size = -131072; PRAGMA temp_store = memory;
		CREATE TABLE users (_id TEXT PRIMARY KEY, _creationTime REAL, name TEXT, email TEXT UNIQUE, score INTEGER);
		CREATE TABLE messages (_id TEXT PRIMARY KEY, _creationTime REAL, room TEXT, author TEXT, body TEXT, meta TEXT, tags TEXT);
		CREATE INDEX by_room ON messages (room, _creationTime); BEGIN`))
	for _, table := range [][2]string{{"users", "name, email, score"}, {"messages", "room, author, body, meta, tags"}} {
		values := "quote(" + strings.ReplaceAll("_id, _creationTime, "+table[1], ", ", ") || ',' || quote(") + ")"
		for _, row := range query[string](w, `SELECT `+values+` FROM `+table[0]) {
			must(b, plain.Exec(`INSERT INTO `+table[0]+` VALUES (`+row+`)`))
		}
	}
	must(b, plain.Exec(`COMMIT; PRAGMA wal_checkpoint(truncate)`))
	must(b, w.db.Close())
	w.openOnDisk(dir)

	for _, c := range []struct {
		name, sql, arg string
		args, rows     int
	}{
		{"lookup", `SELECT _id AS a, name AS b FROM users WHERE email = ?`, "%d@example.com", 999, 1},
		{"join", `SELECT body AS a, name AS b FROM messages m JOIN users u ON u._id = m.author WHERE room = ?`, "room%d", 999, 100},
		{"group", `SELECT author AS a, count(*) || ? AS b FROM messages GROUP BY author`, "%d", 1, 1000},
	} {
		// measure calls run from within batches, so that no read set grows without end.
		measure := func(b *testing.B, batch func(func(*eddy.Reader) error) error, run func(*eddy.Reader, string) ([]pair, error)) {
			repeat := func(more func() bool) {
				for i, going := 0, true; going; {
					must(b, batch(func(q *eddy.Reader) error {
						for end := i + 100/min(c.rows, 100); i < end; i++ {
							if going = more(); !going {
								break
							}
							if rows, err := run(q, fmt.Sprintf(c.arg, 1+i%c.args)); err != nil || len(rows) != c.rows {
								return fmt.Errorf("got %d rows: %w", len(rows), err)
							}
						}
						return nil
					}))
				}
			}
			cold := c.args
			repeat(func() bool { cold--; return cold >= 0 })
			start := cpuTime(b)
			repeat(b.Loop)
			reportCPU(b, start)
		}
		b.Run("statement="+c.name+"/tables=eddy", func(b *testing.B) {
			measure(b, w.read, func(q *eddy.Reader, arg string) ([]pair, error) { return eddysql.Query[pair](q, c.sql, arg) })
		})
		b.Run("statement="+c.name+"/tables=plain", func(b *testing.B) {
			s, _, err := plain.Prepare(c.sql)
			must(b, err)
			defer s.Close()
			direct := func(f func(*eddy.Reader) error) error { return f(nil) }
			measure(b, direct, func(_ *eddy.Reader, arg string) ([]pair, error) { return plainPairs(s, arg) })
		})
	}
}

func plainPairs(s *sqlite3.Stmt, arg string) (rows []pair, err error) {
	if err := s.BindText(1, arg); err != nil {
		return nil, err
	}
	for s.Step() {
		rows = append(rows, pair{s.ColumnText(0), s.ColumnText(1)})
	}
	return rows, s.Reset()
}

// BenchmarkSelective edits one row, durably, under 10,000 subscriptions to
// different rooms of 5 rows, and waits for the one subscriber that sees it.
func BenchmarkSelective(b *testing.B) {
	const rooms = 10_000
	for _, kind := range []string{"view", "sql"} {
		b.Run("query="+kind, func(b *testing.B) {
			w := declare(b)
			list := eddy.Query(w.app, "list", func(q *eddy.Reader, room string) (any, error) {
				if kind == "view" {
					return w.byRoom.Eq(room).List(), nil
				}
				return eddysql.Query[message](q, `SELECT * FROM messages WHERE room = ?`, room)
			})
			edit := eddy.Mutation(w.app, "edit", func(tx *eddy.Writer, to message) (eddy.None, error) {
				return eddy.None{}, w.messages.Update(tx, to.ID, func(m *message) { m.Body = to.Body })
			})
			w.openOnDisk(b.TempDir())
			w.exec(`INSERT INTO messages (room) SELECT '' || (value % ?) FROM (`+series+`)`, rooms, 5*rooms)
			targets := query[message](w, `SELECT * FROM messages LIMIT ?`, rooms)
			subscriptions := make([]*eddytest.Subscription[any], rooms)
			for i, m := range targets {
				subscriptions[i] = eddytest.Subscribe(b, w.db, list, m.Room)
				subscriptions[i].Next()
			}
			var latencies []time.Duration
			began := cpuTime(b)
			for i := 0; b.Loop(); i++ {
				to, start := targets[i%rooms], time.Now()
				to.Body = fmt.Sprintf("%060d", i)
				eddytest.Call(b, w.db, edit, to)
				subscriptions[i%rooms].Next()
				latencies = append(latencies, time.Since(start))
			}
			reportCPU(b, began)
			slices.Sort(latencies)
			b.ReportMetric(float64(latencies[len(latencies)/2].Microseconds()), "p50-µs")
		})
	}
}
