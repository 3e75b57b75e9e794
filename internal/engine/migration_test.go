package engine_test

import (
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/store"
)

// filled returns a closed data folder with memos whose texts count from 0.
func filled(t *testing.T, rows int) (dir string, ids []eddy.ID[memo]) {
	o, dir := newOffice(), t.TempDir()
	o.openDir(t, dir)
	for len(ids) < rows {
		o.must(t, o.db, func(tx *eddy.Writer) error {
			for range min(rows-len(ids), 10_000) {
				id, err := o.memos.Insert(tx, memo{Team: "red", Text: strconv.Itoa(len(ids))})
				if ids = append(ids, id); err != nil {
					return err
				}
			}
			return nil
		})
	}
	o.close(t)
	return dir, ids
}

func TestMigrationResumesAndRunsOnce(t *testing.T) {
	const rows = 2500
	dir, _ := filled(t, rows)
	o, broken := newOffice(), true
	o.memos.Migrate("2-mark", func(tx *eddy.Writer, m memo) error {
		if broken && m.Text == "1500" {
			return errors.New("cannot read it")
		}
		_, err := o.memos.Insert(tx, memo{Text: "added"}) // which the migration must not chase
		return errors.Join(err, o.memos.Update(tx, m.ID, func(m *memo) { m.Team += "!" }))
	})
	_, err := o.app.Open(eddy.Options{Dir: dir, Logger: slog.New(slog.DiscardHandler)})
	if err == nil || !strings.Contains(err.Error(), `migration "2-mark": row `) {
		t.Fatalf("got %v", err)
	}
	broken = false
	o.openDir(t, dir)
	o.close(t)
	o.openDir(t, dir)
	teams := map[string]int{}
	for _, m := range eddytest.Call(t, o.db, o.list, eddy.None{}).Value() {
		teams[m.Team]++
	}
	if len(teams) != 2 || teams["red!"] != rows || teams[""] != rows {
		t.Errorf("got %v", teams)
	}
}

func TestTableGoesOnlyWhenDropped(t *testing.T) {
	dir, _ := filled(t, 3)
	for _, c := range []struct {
		drop bool
		want int
	}{{false, 3}, {true, 0}} {
		without := &office{app: eddy.New()}
		if c.drop {
			without.app.DropTable("memos")
		}
		without.openDir(t, dir)
		without.close(t)
		o := newOffice()
		o.openDir(t, dir)
		if got := eddytest.Call(t, o.db, o.list, eddy.None{}).Value(); len(got) != c.want {
			t.Errorf("with drop=%t there are %d rows, want %d", c.drop, len(got), c.want)
		}
		o.close(t)
	}
}

func TestLargeIndexIsBuiltBesideWritesAndRestarts(t *testing.T) {
	const rows = store.SmallTable + 1
	dir, ids := filled(t, rows)
	o := newOffice()
	byTeam := o.memos.Index("by_team", "team")
	red := eddy.Query(o.app, "red", func(*eddy.Reader, eddy.None) (eddy.View[int], error) { return byTeam.Eq("red").Count(), nil })
	moved := 0
	move := func() {
		o.must(t, o.db, func(tx *eddy.Writer) error { return o.memos.Replace(tx, ids[moved], memo{Team: "blue"}) })
		moved++
	}
	for range 2 {
		o.openDir(t, dir)
		move()
		o.close(t)
	}
	o.openDir(t, dir)
	for range 10 {
		move()
	}
	count := red.Subscribe(o.db, eddy.None{})
	defer count.Close()
	got, err := count.Next(t.Context())
	if err != nil {
		wantCode(t, err, eddytype.CodeIndexBuilding)
		got, err = count.Next(t.Context())
	}
	if err != nil || got.Value() != rows-moved {
		t.Errorf("got %d and %v, want %d", got.Value(), err, rows-moved)
	}

	// A unique index is refused for as long as it has duplicates.
	o.close(t)
	o = newOffice()
	o.memos.Unique("by_text", "text")
	o.openDir(t, dir)
	if err := o.db.WaitForIndexes(t.Context()); err == nil || !strings.Contains(err.Error(), "unique index memos.by_text: rows ") {
		t.Errorf("got %v", err)
	}
}
