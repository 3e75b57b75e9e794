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
	plain := plainCopy(w, `
		CREATE TABLE users (_id TEXT PRIMARY KEY, _creationTime REAL, name TEXT, email TEXT UNIQUE, score INTEGER);
		CREATE TABLE messages (_id TEXT PRIMARY KEY, _creationTime REAL, room TEXT, author TEXT, body TEXT, meta TEXT, tags TEXT);
		CREATE INDEX by_room ON messages (room, _creationTime)`,
		[2]string{"users", "name, email, score"}, [2]string{"messages", "room, author, body, meta, tags"})
	must(b, w.db.Close())
	w.openOnDisk(dir)

	for _, c := range []contest{
		{"lookup", `SELECT _id AS a, name AS b FROM users WHERE email = ?`, "%d@example.com", 999, 1},
		{"join", `SELECT body AS a, name AS b FROM messages m JOIN users u ON u._id = m.author WHERE room = ?`, "room%d", 999, 100},
		{"group", `SELECT author AS a, count(*) || ? AS b FROM messages GROUP BY author`, "%d", 1, 1000},
	} {
		c.run(b, w, plain)
	}
}

// BenchmarkJoins joins groups of links, 100,000 in all, to their targets. The
// row cache holds 1,000 targets, and few of 100,000 or of 5,000 wide ones.
func BenchmarkJoins(b *testing.B) {
	type target struct {
		eddy.Doc[target]
		Key  string `json:"key"`
		Pad  string `json:"pad"`
		Name string `json:"name"`
	}
	type link struct {
		eddy.Doc[link]
		Bunch  string          `json:"bunch"`
		Target eddy.ID[target] `json:"target"`
		Key    string          `json:"key"`
	}
	const links = 100_000
	for _, shape := range []struct{ rows, targets, width int }{
		{10, 1000, 20}, {100, 1000, 20}, {10_000, 1000, 20}, {100, 3, 20}, {100, links, 300}, {100, 5000, 10_000},
	} {
		b.Run(fmt.Sprintf("rows=%d/targets=%d/width=%d", shape.rows, shape.targets, shape.width), func(b *testing.B) {
			w, dir, bunches := declare(b), b.TempDir(), links/shape.rows
			eddy.NewTable[target](w.app, "targets").Unique("by_key", "key")
			eddy.NewTable[link](w.app, "links").Index("by_bunch", "bunch")
			w.openOnDisk(dir)
			w.exec(`INSERT INTO targets (key, pad, name) SELECT 'k' || (value - 1), ?, 'name' || value FROM (`+series+`)`, strings.Repeat("x", shape.width), shape.targets)
			w.exec(`INSERT INTO links (bunch, target, key) SELECT 'b' || (1 + (value - 1) / ?), _id, key
				FROM (`+series+`) CROSS JOIN targets ON key = 'k' || (value * 7919 % ?)`, shape.rows, links, shape.targets)
			plain := plainCopy(w, `
				CREATE TABLE targets (_id TEXT PRIMARY KEY, _creationTime REAL, key TEXT UNIQUE, pad TEXT, name TEXT);
				CREATE TABLE links (_id TEXT PRIMARY KEY, _creationTime REAL, bunch TEXT, target TEXT, key TEXT);
				CREATE INDEX by_bunch ON links (bunch, _creationTime)`,
				[2]string{"targets", "key, pad, name"}, [2]string{"links", "bunch, target, key"})
			must(b, w.db.Close())
			w.openOnDisk(dir)
			const join = `SELECT l.key AS a, name AS b FROM links l JOIN targets t ON %s WHERE bunch = ?`
			contest{"by_id", fmt.Sprintf(join, "t._id = l.target"), "b%d", bunches, shape.rows}.run(b, w, plain)
			contest{"by_index", fmt.Sprintf(join, "t.key = l.key"), "b%d", bunches, shape.rows}.run(b, w, plain)
		})
	}
}

// plainCopy returns a SQLite file with the rows of tables, each a name and its fields.
func plainCopy(w *world, schema string, tables ...[2]string) *sqlite3.Conn {
	plain := openPlain(w.t, filepath.Join(w.t.TempDir(), "plain.db"))
	must(w.t, plain.Exec(`PRAGMA journal_mode = wal; PRAGMA cache_size = -131072; PRAGMA temp_store = memory; BEGIN;`+schema))
	for _, table := range tables {
		values := "quote(" + strings.ReplaceAll("_id, _creationTime, "+table[1], ", ", ") || ',' || quote(") + ")"
		for _, row := range query[string](w, `SELECT `+values+` FROM `+table[0]) {
			must(w.t, plain.Exec(`INSERT INTO `+table[0]+` VALUES (`+row+`)`))
		}
	}
	must(w.t, plain.Exec(`COMMIT; PRAGMA wal_checkpoint(truncate)`))
	return plain
}

// A contest is a statement that gives so many rows for each of its arguments,
// which are the format arg with the numbers from 1 to args.
type contest struct {
	name, sql, arg string
	args, rows     int
}

func (c contest) run(b *testing.B, w *world, plain *sqlite3.Conn) {
	b.Run("statement="+c.name+"/tables=eddy", func(b *testing.B) {
		c.measure(b, w.read, func(q *eddy.Reader, arg string) ([]pair, error) { return eddysql.Query[pair](q, c.sql, arg) })
	})
	b.Run("statement="+c.name+"/tables=plain", func(b *testing.B) {
		s, _, err := plain.Prepare(c.sql)
		must(b, err)
		defer s.Close()
		direct := func(f func(*eddy.Reader) error) error { return f(nil) }
		c.measure(b, direct, func(_ *eddy.Reader, arg string) ([]pair, error) { return plainPairs(s, arg) })
	})
}

// measure calls run from within batches, so that no read set grows without end.
func (c contest) measure(b *testing.B, batch func(func(*eddy.Reader) error) error, run func(*eddy.Reader, string) ([]pair, error)) {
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
