//go:build unix

package features

import (
	"testing"

	"github.com/eddy/eddy"
)

// shaped makes the query of one group in a shape that is yet to be declared.
func shaped[S any](shape *eddy.Shape[S, item]) body {
	return func(s *site, _ *eddy.Reader, group string) (any, error) { return shape.List(s.byGroup.Eq(group)), nil }
}

// These views hold few rows or none, however many they cover.
func BenchmarkView(b *testing.B) {
	least := view(func(r eddy.Range[item]) eddy.View[*float64] { return r.Min("n") })
	sizes(b, "rows", []int{1000, 1_000_000}, func(b *testing.B, n int) {
		dir := b.TempDir()
		s := declare(b, list).openIn(dir)
		id := s.fill(n, numbered)[0]
		s.must(s.db.Close())
		for _, kind := range []kind{{"page", page}, {"count", count}, {"sum", sum}, {"min", least}} {
			b.Run("kind="+kind.name+"/op=first", func(b *testing.B) {
				s := declare(b, kind.query).openIn(dir)
				s.time(func(int) { s.read("0") })
			})
			b.Run("kind="+kind.name+"/op=edit", func(b *testing.B) { declare(b, kind.query).openIn(dir).timeEdits(id, falling) })
		}
	})
}

func BenchmarkEditUnderList(b *testing.B) {
	sizes(b, "rows", []int{1000, 50_000}, func(b *testing.B, n int) {
		s := open(b, list)
		s.timeEdits(s.fill(n, numbered)[0], falling)
	})
}

func BenchmarkEditUnderGroups(b *testing.B) {
	sizes(b, "groups", []int{100, 50_000}, func(b *testing.B, n int) {
		var tallies eddy.Shape[tally, item]
		s := declare(b, shaped(&tallies))
		tallies = eddy.NewShape[tally](s.items, eddy.Count("count"))
		s.timeEdits(s.open().fill(n, numbered)[0], falling)
	})
}

// The row enters and leaves a top 20 that no index gives.
func BenchmarkEditSortedTop(b *testing.B) {
	sizes(b, "rows", []int{1000, 50_000}, func(b *testing.B, n int) {
		s := open(b, view(func(r eddy.Range[item]) eddy.List[item] { return r.OrderBy("-n").Limit(20).List() }))
		s.timeEdits(s.fill(n, numbered)[0], func(i int) int { return i % 2 * n })
	})
}

// The first row enters and leaves a limit of one, and the only other row that
// passes the filter comes last.
func BenchmarkEditUnderRareFilter(b *testing.B) {
	sizes(b, "rows", []int{1000, 50_000}, func(b *testing.B, n int) {
		s := open(b, view(func(r eddy.Range[item]) eddy.List[item] { return r.Where(eddy.Gte("n", n-1)).Limit(1).List() }))
		id := s.fill(n, numbered)[0]
		sub := s.subscribe("0")
		s.time(func(i int) {
			s.set(id, i%2*n)
			s.next(sub)
		})
	})
}

func BenchmarkEditSharedTarget(b *testing.B) {
	sizes(b, "parents", []int{100, 10_000}, func(b *testing.B, n int) {
		var children eddy.Shape[child, item]
		s := declare(b, shaped(&children))
		children = eddy.NewShape[child](s.items, eddy.With("parent", eddy.ToOne(s.items, s.items, eddy.Join{From: "parent"})))
		target := s.open().fill(1, func(int) item { return item{} })[0]
		s.fill(n, func(int) item { return item{Group: "0", Parent: target} })
		s.timeEdits(target, falling)
	})
}

// A hundred parents share the children.
func BenchmarkEditRelatedRow(b *testing.B) {
	sizes(b, "children", []int{500, 50_000}, func(b *testing.B, n int) {
		var parents eddy.Shape[parent, item]
		s := declare(b, shaped(&parents))
		s.items.Index("by_parent", "parent")
		parents = eddy.NewShape[parent](s.items, eddy.With("children", eddy.ToMany(s.items, s.items, eddy.Join{To: "parent"})))
		ids := s.open().fill(100, numbered)
		s.timeEdits(s.fill(n, func(i int) item { return item{Parent: ids[i%len(ids)]} })[0], falling)
	})
}

// A live query runs again, so it costs what it reads.
func BenchmarkEditUnderLiveQuery(b *testing.B) {
	sizes(b, "rows", []int{100, 10_000}, func(b *testing.B, n int) {
		s := open(b, computed)
		id := s.fill(n, numbered)[0]
		sub := s.subscribe("0")
		s.time(func(i int) {
			s.set(id, -i)
			s.next(sub)
		})
	})
}
