//go:build unix

package eddypg_test

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddypg"
	"github.com/eddy/eddy/eddytest"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/pgtest"
)

type note struct {
	eddy.Doc[note]
	Text string `json:"text"`
}

func notesByID(notes *eddy.Table[note]) func(*eddy.Reader, eddy.ID[note]) (note, error) {
	return func(q *eddy.Reader, id eddy.ID[note]) (note, error) { return notes.Get(q, id) }
}

// newerItem has one field more than item, and one that is wider.
type newerItem struct {
	eddy.Doc[newerItem]
	Name   string  `json:"name"`
	N      float64 `json:"n"`
	Colour string  `json:"colour"`
}

type newerShop struct {
	*eddy.App
	items   *eddy.Table[newerItem]
	replace eddy.MutationFunc[newerItem, eddy.None]
	all     eddy.QueryFunc[eddy.None, []newerItem]
}

func newNewerShop() *newerShop {
	s := &newerShop{App: eddy.New()}
	s.items = eddy.NewTable[newerItem](s.App, "items")
	s.replace = eddy.Mutation(s.App, "replace", func(tx *eddy.Writer, i newerItem) (eddy.None, error) {
		return eddy.None{}, s.items.Replace(tx, i.ID, i)
	})
	byColour := s.items.Index("by_colour", "colour")
	s.all = eddy.Query(s.App, "all", func(q *eddy.Reader, _ eddy.None) ([]newerItem, error) { return byColour.Collect(q) })
	return s
}

func TestOldNodeKeepsTheFieldsAndTablesThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	url, old, newer, dir := pgtest.Database(t), newShop(), newNewerShop(), t.TempDir()
	notes := eddy.NewTable[note](newer.App, "notes")
	byText := notes.Index("by_text", "text")
	addNote := eddy.Mutation(newer.App, "note", notes.Insert)
	find := eddy.Query(newer.App, "find", func(q *eddy.Reader, text string) ([]note, error) { return byText.Eq(text).Collect(q) })
	a, b := openIn(t, old.App, url, dir), open(t, newer.App, url)
	id := eddytest.Call(t, a, old.put, "shirt")
	for round, colour := range []string{"red", "blue"} {
		shirt := eddytest.Call(t, b, newer.all, eddy.None{})[0]
		shirt.Colour = colour // all that changes is hidden from the old node
		eddytest.Call(t, b, newer.replace, shirt)
		eddytest.Call(t, b, addNote, note{Text: colour})
		eddytest.Call(t, a, old.add, id)
		if got := eddytest.Call(t, b, newer.all, eddy.None{})[0]; got.Colour != colour || got.N != float64(round+1) {
			t.Fatalf("got %+v after the old node's update", got)
		}
		// The folder is upgraded, and then rolled back.
		must(t, a.Close())
		upgraded := openIn(t, newer.App, url, dir)
		if got := eddytest.Call(t, upgraded, find, colour); len(got) != 1 {
			t.Fatalf("the upgraded node has the notes %v", got)
		}
		must(t, upgraded.Close())
		a = openIn(t, old.App, url, dir)
	}
}

func TestNodeStopsServingWhileARowDoesNotFitItsType(t *testing.T) {
	t.Parallel()
	url, old, newer, dir := pgtest.Database(t), newShop(), newNewerShop(), t.TempDir()
	a, b := openIn(t, old.App, url, dir), open(t, newer.App, url)
	id := eddytest.Call(t, a, old.put, "shirt")
	shirt := eddytest.Call(t, b, newer.all, eddy.None{})[0]
	shirt.N = 1.5
	eddytest.Call(t, b, newer.replace, shirt)
	_, err := old.list.Call(patient(t), a, eddy.None{})
	wantCode(t, err, eddytype.CodeUnavailable)
	must(t, a.Close())
	_, err = tryOpen(t, old.App, url, dir)
	wantError(t, err, string(id))

	shirt.N = 2
	eddytest.Call(t, b, newer.replace, shirt)
	if n := eddytest.Call(t, openIn(t, old.App, url, dir), old.add, id); n != 3 {
		t.Errorf("got %d once the row was mended", n)
	}
}

func TestUniqueIndexBindsNodesThatDoNotDeclareIt(t *testing.T) {
	t.Parallel()
	url, old, strict, dir := pgtest.Database(t), newShop(), newShop(), t.TempDir()
	strict.items.Unique("by_name", "name")
	a := openIn(t, old.App, url, dir)
	first, twin := eddytest.Call(t, a, old.put, "ann"), eddytest.Call(t, a, old.put, "ann")
	_, err := tryOpen(t, strict.App, url, "")
	wantError(t, err, string(twin))
	eddytest.Call(t, a, old.remove, eddytest.Call(t, a, old.put, "ann")) // a refused node leaves no rule
	eddytest.Call(t, a, old.remove, twin)

	strictDir := t.TempDir()
	b := openIn(t, strict.App, url, strictDir)
	eddytest.Call(t, b, strict.put, "bob")
	for i := range 2 { // a mere restart lifts nothing
		_, err = old.put.Call(patient(t), a, "bob")
		wantCode(t, err, eddytype.CodeNotUnique)
		eddytest.Call(t, a, old.put, fmt.Sprint("new", i))
		eddytest.Call(t, a, old.add, first)
		must(t, a.Close())
		a = openIn(t, old.App, url, dir)
	}
	// Past its limit on reads, it cannot tell.
	must(t, a.Close())
	small, err := old.Open(eddy.Options{Dir: dir, Fleet: eddypg.Fleet(url), Limits: eddy.Limits{ReadRows: 2}})
	must(t, err)
	_, err = old.put.Call(patient(t), small, "cy")
	wantCode(t, err, eddytype.CodeUnavailable)
	must(t, small.Close())

	fresh := open(t, old.App, url) // nor does an old node that is added
	_, err = old.put.Call(patient(t), fresh, "bob")
	wantCode(t, err, eddytype.CodeNotUnique)

	must(t, b.Close())
	eddytest.Call(t, openIn(t, old.App, url, strictDir), old.put, "bob") // a deploy without the index does
}

func TestUniqueIndexLapsesOnceNoNodeDeclaresIt(t *testing.T) {
	t.Parallel()
	url, old, strict := pgtest.Database(t), newShop(), newShop()
	strict.items.Unique("by_name", "name")
	b := open(t, strict.App, url)
	eddytest.Call(t, b, strict.put, "bob")
	must(t, b.Close())
	execSQL(t, url, `UPDATE eddy.rows SET doc = convert_to(jsonb_set(convert_from(doc, 'UTF8')::jsonb, '{rules,0,until}', '1')::text, 'UTF8')
		WHERE table_name = '_rules'`)
	eddytest.Call(t, open(t, old.App, url), old.put, "bob")
}

func TestMigrationRunsOnceWhileNodesStartTogether(t *testing.T) {
	t.Parallel()
	url, old, newer := pgtest.Database(t), newShop(), newShop()
	const rows = 2500
	fill := eddy.Mutation(old.App, "fill", func(tx *eddy.Writer, _ eddy.None) (_ eddy.None, err error) {
		for i := 0; i < rows && err == nil; i++ {
			_, err = old.items.Insert(tx, item{Name: "x"})
		}
		return eddy.None{}, err
	})
	newer.items.Migrate("mark", func(tx *eddy.Writer, i item) error {
		return newer.items.Update(tx, i.ID, func(i *item) { i.Name += "!" })
	})
	a := open(t, old.App, url)
	eddytest.Call(t, a, fill, eddy.None{})
	var starting sync.WaitGroup
	for range 2 {
		starting.Go(func() {
			if _, err := tryOpen(t, newer.App, url, ""); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	open(t, newer.App, url)
	old.wantNames(t, a, strings.TrimSpace(strings.Repeat("x! ", rows)))

	dropping := eddy.New()
	dropping.DropTable("items")
	open(t, dropping, url)
	if old.wantNames(t, a, ""); countSQL(t, url, "eddy.rows WHERE table_name = 'items'") != 0 {
		t.Error("Postgres still has rows of the dropped table")
	}
}

func TestOldNodeLeavesAJobThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	url, old, newer := pgtest.Database(t), newShop(), newShop()
	release := make(chan struct{})
	greet := eddy.Mutation(newer.App, "greet", func(tx *eddy.Writer, name string) (eddy.ID[item], error) {
		select { // so that the old node has every chance to come first
		case <-release:
		case <-tx.Context().Done():
		}
		return newer.items.Insert(tx, item{Name: name})
	}, eddy.Attempts(1))
	plan := eddy.Mutation(newer.App, "plan", func(tx *eddy.Writer, name string) (eddy.JobID, error) {
		return greet.Schedule(tx, time.Time{}, name)
	})
	planKnown := eddy.Mutation(old.App, "plan", func(tx *eddy.Writer, name string) (eddy.JobID, error) {
		return old.put.Schedule(tx, time.Now(), name)
	})
	a, b := open(t, old.App, url), open(t, newer.App, url)
	sub := old.list.Subscribe(a, eddy.None{})
	defer sub.Close()
	eddytest.Call(t, b, plan, "newer")
	eddytest.Call(t, a, planKnown, "known")
	awaitNames(t, sub, "known", "")
	if n := countSQL(t, url, `eddy.rows WHERE table_name = '_jobs' AND convert_from(doc, 'UTF8')::jsonb->>'attempts' = '0'`); n != 1 {
		t.Errorf("%d jobs wait untouched, want 1", n)
	}
	close(release)
	awaitNames(t, sub, "known newer")
}

func TestJobThatOneNodeFailsAndAnotherDoesIsNotRetried(t *testing.T) {
	t.Parallel()
	url, broken, sound, ctx := pgtest.Database(t), newShop(), newShop(), patient(t)
	failed, proceed, recorded := make(chan int64, 8), make(chan struct{}), make(chan struct{})
	eddy.Mutation(broken.App, "tick", func(*eddy.Writer, eddy.None) (eddy.None, error) {
		return eddy.None{}, errors.New("on this node only")
	}).Cron("tick", "@every 2s", eddy.None{})
	eddy.Mutation(sound.App, "tick", func(tx *eddy.Writer, _ eddy.None) (eddy.ID[item], error) {
		select {
		case <-proceed:
		case <-tx.Context().Done():
		}
		return sound.items.Insert(tx, item{Name: "tick"})
	}).Cron("tick", "@every 2s", eddy.None{})
	// A failure is logged before it is recorded, so the log can hold that back.
	holdBack := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == "attempt" {
			failed <- a.Value.Int64()
			<-recorded
		}
		return a
	}}
	a, err := broken.Open(eddy.Options{InMemory: true, Fleet: eddypg.Fleet(url), Logger: slog.New(slog.NewTextHandler(io.Discard, holdBack))})
	must(t, err)
	defer a.Close()
	sub := sound.list.Subscribe(open(t, sound.App, url), eddy.None{})
	defer sub.Close()
	<-failed
	proceed <- struct{}{}
	awaitNames(t, sub, "tick", "")
	close(recorded)
	select {
	case attempt := <-failed:
		if attempt != 1 {
			t.Errorf("a job that was done got attempt %d", attempt)
		}
	case <-ctx.Done():
		t.Error("the job never came again")
	}
}
