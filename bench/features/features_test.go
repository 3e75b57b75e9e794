// Package features times single features in process, each at a usual size and at
// a large one, on disk and with durable commits.
package features

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
)

type item struct {
	eddy.Doc[item]
	Group  string        `json:"group"`
	Text   string        `json:"text"`
	N      int           `json:"n"`
	Parent eddy.ID[item] `json:"parent"`
}

type child struct {
	N      int `json:"n"`
	Parent *struct {
		N int `json:"n"`
	} `json:"parent"`
}

type edit struct {
	ID eddy.ID[item]
	N  int
}

// site is a database of items. Its one query returns the view that describe makes.
type site[V any] struct {
	b       *testing.B
	db      *eddy.DB
	items   *eddy.Table[item]
	byGroup eddy.Range[item]
	family  eddy.Shape[child, item]
	watch   eddy.QueryFunc[string, eddy.View[V]]
	add     eddy.MutationFunc[[]item, []eddy.ID[item]]
	set     eddy.MutationFunc[edit, eddy.None]
}

func open[V any](b *testing.B, describe func(s *site[V], group string) eddy.View[V]) *site[V] {
	app := eddy.New()
	s := &site[V]{b: b, items: eddy.NewTable[item](app, "items")}
	s.byGroup = s.items.Index("by_group", "group")
	s.family = eddy.NewShape[child](s.items, eddy.With("parent", eddy.ToOne(s.items, s.items, eddy.Join{From: "parent"})))
	s.watch = eddy.Query(app, "watch", func(_ *eddy.Reader, group string) (eddy.View[V], error) { return describe(s, group), nil })
	s.add = eddy.Mutation(app, "add", func(tx *eddy.Writer, rows []item) (ids []eddy.ID[item], err error) {
		ids = make([]eddy.ID[item], len(rows))
		for i := 0; i < len(rows) && err == nil; i++ {
			ids[i], err = s.items.Insert(tx, rows[i])
		}
		return ids, err
	})
	s.set = eddy.Mutation(app, "set", func(tx *eddy.Writer, e edit) (eddy.None, error) {
		return eddy.None{}, s.items.Update(tx, e.ID, func(row *item) { row.N = e.N })
	})
	var err error
	if s.db, err = app.Open(eddy.Options{Dir: b.TempDir()}); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		if err := s.db.Close(); err != nil {
			b.Error(err)
		}
	})
	return s
}

func (s *site[V]) fill(n int, row func(i int) item) (ids []eddy.ID[item]) {
	for len(ids) < n {
		rows := make([]item, min(n-len(ids), 16_000))
		for i := range rows {
			rows[i] = row(len(ids) + i)
		}
		ids = append(ids, eddytest.Call(s.b, s.db, s.add, rows)...)
	}
	return ids
}

// timeEdits times a durable edit of one row, until every view of it is current.
// The subscriber does not decode the result, which would cost its whole size.
func (s *site[V]) timeEdits(id eddy.ID[item], next func(i int) int) {
	eddytest.Subscribe(s.b, s.db, s.watch, "0").Next()
	for i := 1; s.b.Loop(); i++ {
		eddytest.Call(s.b, s.db, s.set, edit{id, next(i)})
	}
}

func sizes(b *testing.B, name string, values []int, run func(b *testing.B, n int)) {
	for _, n := range values {
		b.Run(fmt.Sprintf("%s=%d", name, n), func(b *testing.B) { run(b, n) })
	}
}

func list(s *site[[]item], group string) eddy.List[item] { return s.byGroup.Eq(group).List() }
func numbered(i int) item                                { return item{Group: "0", N: i} }
func rising(i int) int                                   { return i }

func BenchmarkEditAmongSubscriptions(b *testing.B) {
	sizes(b, "subscriptions", []int{1000, 100_000}, func(b *testing.B, n int) {
		s := open(b, list)
		ids := s.fill(n, func(i int) item { return item{Group: strconv.Itoa(i)} })
		for i := range n {
			eddytest.Subscribe(b, s.db, s.watch, strconv.Itoa(i)).Next()
		}
		s.timeEdits(ids[0], rising)
	})
}

func BenchmarkEditUnderSum(b *testing.B) {
	sizes(b, "rows", []int{1000, 1_000_000}, func(b *testing.B, n int) {
		s := open(b, func(s *site[float64], group string) eddy.View[float64] { return s.byGroup.Eq(group).Sum("n") })
		s.timeEdits(s.fill(n, numbered)[0], rising)
	})
}

func BenchmarkFirstCount(b *testing.B) {
	sizes(b, "rows", []int{1000, 1_000_000}, func(b *testing.B, n int) {
		s := open(b, func(s *site[int], group string) eddy.View[int] { return s.byGroup.Eq(group).Count() })
		s.fill(n, numbered)
		for b.Loop() {
			if got := eddytest.Call(b, s.db, s.watch, "0").Value(); got != n {
				b.Fatalf("counted %d", got)
			}
		}
	})
}

func BenchmarkEditSortedTop(b *testing.B) {
	sizes(b, "rows", []int{1000, 50_000}, func(b *testing.B, n int) {
		s := open(b, func(s *site[[]item], group string) eddy.List[item] {
			return s.byGroup.Eq(group).OrderBy("-n").Limit(20).List()
		})
		s.timeEdits(s.fill(n, numbered)[0], func(i int) int { return i % 2 * n })
	})
}

func BenchmarkEditSharedTarget(b *testing.B) {
	sizes(b, "parents", []int{100, 10_000}, func(b *testing.B, n int) {
		s := open(b, func(s *site[[]child], group string) eddy.List[child] { return s.family.List(s.byGroup.Eq(group)) })
		target := s.fill(1, func(int) item { return item{} })[0]
		s.fill(n, func(int) item { return item{Group: "0", Parent: target} })
		s.timeEdits(target, rising)
	})
}

func BenchmarkEditLargeRow(b *testing.B) {
	sizes(b, "bytes", []int{1000, 100_000}, func(b *testing.B, n int) {
		s := open(b, list)
		s.timeEdits(s.fill(1, func(int) item { return item{Group: "0", Text: strings.Repeat("x", n)} })[0], rising)
	})
}

func BenchmarkCommitUnderWindow(b *testing.B) {
	sizes(b, "rows", []int{160, 16_000}, func(b *testing.B, n int) {
		s := open(b, func(s *site[[]item], group string) eddy.List[item] {
			return s.byGroup.Eq(group).Desc().Limit(50).List()
		})
		window := eddytest.Subscribe(b, s.db, s.watch, "0")
		window.Next()
		for b.Loop() {
			s.fill(n, numbered)
			window.Next()
		}
	})
}
