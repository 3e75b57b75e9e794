//go:build unix

package features

import (
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/eddy/eddy"
)

func BenchmarkEditLargeRow(b *testing.B) {
	sizes(b, "bytes", []int{1000, 100_000}, func(b *testing.B, n int) {
		s := open(b, list)
		s.timeEdits(s.fill(1, func(int) item { return item{Group: "0", Text: prose(n)} })[0], falling)
	})
}

func BenchmarkReadLargeRows(b *testing.B) {
	for _, kind := range []kind{{"computed", computed}, {"count", count}} {
		sizes(b, "kind="+kind.name+"/bytes", []int{1000, 100_000}, func(b *testing.B, n int) {
			s := open(b, kind.query)
			s.fill(100, func(int) item { return item{Group: "0", Text: prose(n)} })
			s.time(func(int) { s.read("0") })
		})
	}
}

// prose returns n bytes of text, some of which JSON must escape.
func prose(n int) string {
	const line = "The river runs fast in the middle, and \"turns back\" at the bank.\n"
	return strings.Repeat(line, n/len(line)+1)[:n]
}

func BenchmarkCommitUnderWindow(b *testing.B) {
	sizes(b, "rows", []int{160, 16_000}, func(b *testing.B, n int) {
		s := open(b, window)
		sub := s.subscribe("0")
		s.time(func(int) {
			s.fill(n, numbered)
			s.next(sub)
		})
	})
}

// pop deletes the first row of group "0".
func (s *site) pop(tx *eddy.Writer) error {
	row, err := s.byGroup.Eq("0").First(tx)
	if err != nil {
		return err
	}
	return s.items.Delete(tx, row.ID)
}

// One commit fills a group, and the next empties it with a loop of First and Delete.
func BenchmarkFillAndDrain(b *testing.B) {
	sizes(b, "rows", []int{160, 16_000}, func(b *testing.B, n int) {
		s := open(b, list)
		s.time(func(int) {
			s.fill(n, numbered)
			s.inBatches(n, func(tx *eddy.Writer, _ int) error { return s.pop(tx) })
		})
	})
}

// The one row that is left comes after all that were deleted.
func BenchmarkReadAfterDeletes(b *testing.B) {
	sizes(b, "deleted", []int{100, 200_000}, func(b *testing.B, n int) {
		s := open(b, list)
		ids := s.fill(n+1, numbered)
		s.inBatches(n, func(tx *eddy.Writer, i int) error { return s.items.Delete(tx, ids[i]) })
		s.time(func(int) { s.read("0") })
	})
}

// Each commit adds a row to a short queue and takes its first, as many did before.
func BenchmarkQueue(b *testing.B) {
	sizes(b, "passed", []int{100, 30_000}, func(b *testing.B, n int) {
		s := open(b, list)
		ids := s.fill(n+10, numbered)
		s.inBatches(n, func(tx *eddy.Writer, i int) error { return s.items.Delete(tx, ids[i]) })
		s.time(func(i int) {
			s.write(func(tx *eddy.Writer) error {
				_, err := s.items.Insert(tx, numbered(i))
				return errors.Join(err, s.pop(tx))
			})
		})
	})
}

// BenchmarkParallel is for comparing numbers of cores, with -cpu 1,2.
func BenchmarkParallel(b *testing.B) {
	const groups, callersPerCore = 200, 32
	for _, work := range []string{"read", "insert"} {
		b.Run("work="+work, func(b *testing.B) {
			s := declare(b, computed)
			insert := eddy.Mutation(s.app, "insert", func(tx *eddy.Writer, group string) (eddy.ID[item], error) {
				return s.items.Insert(tx, item{Group: group})
			})
			s.open().fill(50*groups, func(i int) item { return item{Group: strconv.Itoa(i % groups)} })
			var calls atomic.Int64
			b.SetParallelism(callersPerCore)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for err := error(nil); pb.Next(); {
					if group := strconv.FormatInt(calls.Add(1)%groups, 10); work == "read" {
						_, err = s.query.Call(b.Context(), s.db, group)
					} else {
						_, err = insert.Call(b.Context(), s.db, group)
					}
					if err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
}
