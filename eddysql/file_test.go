package eddysql_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddysql"
	"github.com/eddy/eddy/eddytype"
)

// TestMain lets the test binary stand in for the sqlite3 shell, which like it
// does not wait for a lock.
func TestMain(m *testing.M) {
	if path := os.Getenv("EDDYSQL_TEST_FILE"); path != "" {
		if err := execPlain(path, os.Args[1]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func execPlain(path, sql string) error {
	conn, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE|sqlite3.OPEN_CREATE)
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(sql), conn.Close())
}

func inAnotherProcess(t *testing.T, path, sql string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], sql)
	cmd.Env = append(os.Environ(), "EDDYSQL_TEST_FILE="+path, "GORACE=atexit_sleep_ms=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// makeFile makes a file whose table of items holds one.
func makeFile(t *testing.T, path, mode, item string) string {
	t.Helper()
	must(t, execPlain(path, `PRAGMA journal_mode = `+mode+`; CREATE TABLE items (name TEXT UNIQUE); INSERT INTO items VALUES ('`+item+`')`))
	return path
}

func inBothModes(t *testing.T, test func(t *testing.T, mode, path string)) {
	for _, mode := range []string{"delete", "wal"} {
		t.Run(mode, func(t *testing.T) { test(t, mode, filepath.Join(t.TempDir(), "it's 100% #1&mode=rwc.db")) })
	}
}

const items = `SELECT name FROM shop.items ORDER BY name`

func (s *watch) unavailable(reason string) {
	s.w.t.Helper()
	err := s.NextError()
	fails(s.w.t, err, `SQLite file "shop" is unavailable: `+reason)
	equal(s.w.t, errors.Is(err, &eddy.Error{Code: eddytype.CodeUnavailable}), true)
}

func TestAnotherProcessWakesJustItsFilesReaders(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode, path string) {
		w := declare(t)
		shop := eddysql.Attach(w.app, "shop", makeFile(t, path, mode, "a"))
		other := eddysql.Attach(w.app, "other", makeFile(t, path+"2", mode, "z"))
		w.open()
		s, bystander := w.watch(items, shop).next("[a]"), w.watch(`SELECT name FROM other.items`, other).next("[z]")
		inAnotherProcess(t, path, `INSERT INTO items VALUES ('b')`)
		s.next("[a b]")
		equal(t, bystander.wakes(), 0)
	})
}

func TestACommitIsSeenWithin100Milliseconds(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode, path string) {
		synctest.Test(t, func(t *testing.T) {
			w := declare(t)
			shop := eddysql.Attach(w.app, "shop", makeFile(t, path, mode, "a"))
			s := w.open().watch(items, shop).next("[a]")
			for _, name := range []string{"b", "c", "d"} {
				synctest.Wait()
				must(t, execPlain(path, `UPDATE items SET name = '`+name+`'`))
				start := time.Now()
				s.next("[" + name + "]")
				equal(t, time.Since(start) < 100*time.Millisecond, true)
			}
			before := s.wakes()
			time.Sleep(time.Second)
			equal(t, s.wakes(), before)
		})
	})
}

func TestALockedFileRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := declare(t)
		path := makeFile(t, filepath.Join(t.TempDir(), "shop.db"), "delete", "a")
		shop := eddysql.Attach(w.app, "shop", path)
		holder := openPlain(t, path)
		must(t, holder.Exec(`BEGIN EXCLUSIVE`))
		s := w.open().watch(items, shop)
		s.unavailable("another connection has it locked")
		must(t, holder.Exec(`ROLLBACK`))
		s.next("[a]")
	})
}

func TestAMissingOrReplacedFileRecovers(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode, path string) {
		w := declare(t)
		shop := eddysql.Attach(w.app, "shop", path)
		s := w.open().watch(items, shop)
		s.unavailable("it does not exist")
		replace := func(item string) { must(t, os.Rename(makeFile(t, path+item, mode, item), path)) }
		replace("a")
		s.next("[a]")
		replace("b")
		s.next("[b]")
		must(t, os.Remove(path))
		s.unavailable("it does not exist")
		must(t, os.WriteFile(path+"text", []byte("These are not the pages of a database."), 0o600))
		must(t, os.Rename(path+"text", path))
		s.unavailable("it is not a SQLite database")
		replace("c")
		s.next("[c]")
	})
}

func TestAnOldLogIsNotLaidOverANewFile(t *testing.T) {
	w := declare(t)
	path := makeFile(t, filepath.Join(t.TempDir(), "shop.db"), "wal", "a")
	shop := eddysql.Attach(w.app, "shop", path)
	s := w.open().watch(items, shop).next("[a]")
	must(t, execPlain(path, `UPDATE items SET name = 'old'`))
	s.next("[old]")
	must(t, os.Rename(makeFile(t, path+"2", "wal", "new"), path))
	s.unavailable("it was replaced")
	must(t, errors.Join(os.Remove(path+"-shm"), os.Remove(path+"-wal")))
	s.next("[new]")
}

func TestFilesJoinTables(t *testing.T) {
	w := declare(t)
	path := makeFile(t, filepath.Join(t.TempDir(), "shop.db"), "wal", "two")
	must(t, execPlain(path, `CREATE TABLE messages (at NUMERIC); INSERT INTO messages VALUES ('2024-01-01')`))
	shop := eddysql.Attach(w.app, "shop", path)
	w.open().chat()
	s := w.watch(`SELECT room FROM messages JOIN shop.items ON name = body`, shop).next("[a]")
	w.exec(`UPDATE messages SET room = '9' WHERE body = 'two'`)
	s.next("[9]")
	equal(t, query[string](w, `SELECT room FROM shop.messages CROSS JOIN main.messages ON room < at`, shop), []string{"9"})

	_, err := tryQuery[string](w, items)
	fails(t, err, "no such table")
	_, err = tryQuery[string](w, `DELETE FROM shop.items`, shop)
	fails(t, err, "this statement writes")
	_, err = w.tryExec(`INSERT INTO users (name) `+items, shop)
	fails(t, err, "a mutation cannot read")
}

func TestActionsWriteToAFile(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode, path string) {
		w := declare(t)
		shop := eddysql.AttachWritable(w.app, "shop", makeFile(t, path, mode, "a"))
		w.open()
		write := func(sql string, args ...any) error {
			return w.act(func(a *eddy.Actor) error {
				_, err := eddysql.ExecFile(a, shop, sql, args...)
				return err
			})
		}
		s := w.watch(`SELECT name FROM shop.search(?)`, "red", shop)
		fails(t, s.NextError(), "no such table")
		must(t, write(`
			CREATE VIRTUAL TABLE search USING fts5(name);
			CREATE VIRTUAL TABLE places USING rtree(id, west, east);
			CREATE TRIGGER renamed AFTER UPDATE ON items BEGIN INSERT INTO search VALUES (new.name); END;
			INSERT INTO items VALUES (?) ON CONFLICT DO UPDATE SET name = ?;
			INSERT INTO places VALUES (?, 0, 1)`, "a", "red hat", 7))
		s.next("[red hat]")
		equal(t, query[int](w, `SELECT id FROM shop.places WHERE west < 1`, shop), []int{7})

		fails(t, write(`DELETE FROM items; INSERT INTO nowhere VALUES (1)`), "no such table")
		fails(t, write(`DELETE FROM items; COMMIT`), "one transaction")
		fails(t, write(`ATTACH ? AS other`, path+"2"), "one file")
		fails(t, write(`DELETE FROM items`, 1), "no parameter")
		must(t, w.act(func(a *eddy.Actor) error {
			gone, err := eddysql.ReturningFile[string](a, shop, `INSERT INTO items VALUES (:title); DELETE FROM items WHERE name <> :title RETURNING name`, meta{Title: "b"})
			return errors.Join(err, expect(fmt.Sprint(gone), "[red hat]"))
		}))
		equal(t, query[string](w, items, shop), []string{"b"})
	})
}

func expect(got, want string) error {
	if got != want {
		return fmt.Errorf("got %s, want %s", got, want)
	}
	return nil
}

func TestANewSubscriberIsNotAnsweredFromAnEarlierRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := declare(t)
		path := makeFile(t, filepath.Join(t.TempDir(), "shop.db"), "wal", "a")
		shop := eddysql.Attach(w.app, "shop", path)
		first := w.open().watch(items, shop).next("[a]")
		synctest.Wait()
		must(t, execPlain(path, `UPDATE items SET name = 'b'`)) // the clock stands, so no poll sees it
		second := w.query.Subscribe(w.db, first.closure)
		defer second.Close()
		got, err := second.Next(t.Context())
		must(t, errors.Join(err, expect(fmt.Sprint(got), "[b]")))
	})
}

func TestABadAttachmentStopsOpen(t *testing.T) {
	app := eddy.New()
	eddysql.Attach(app, "main", "a.db")
	eddysql.Attach(app, "shop", "")
	_, err := app.Open(eddy.Options{InMemory: true})
	fails(t, err, "cannot be main")
	fails(t, err, "needs a path")
}
