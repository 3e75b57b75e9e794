package commit_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
)

// A long loop of First and Delete skips what it emptied, but not what it put back there.
func TestADrainSeesRowsThatItPutsBack(t *testing.T) {
	type task struct {
		eddy.Doc[task]
		Rank int `json:"rank"`
	}
	const n = 200
	app := eddy.New()
	tasks := eddy.NewTable[task](app, "tasks")
	byRank := tasks.Index("by_rank", "rank")
	fill := eddy.Mutation(app, "fill", func(tx *eddy.Writer, sign int) (_ eddy.None, err error) {
		for rank := 0; rank < n && err == nil; rank++ {
			_, err = tasks.Insert(tx, task{Rank: sign * rank})
		}
		return eddy.None{}, err
	})
	drain := eddy.Mutation(app, "drain", func(tx *eddy.Writer, sign int) (ranks []int, err error) {
		rows := byRank.Where(eddy.Neq("rank", sign*7)) // which stays among the deleted
		if sign < 0 {
			rows = rows.Desc()
		}
		for err == nil {
			row, notFound := rows.First(tx)
			if errors.Is(notFound, eddy.ErrNotFound) {
				break
			}
			ranks, err = append(ranks, sign*row.Rank), errors.Join(notFound, tasks.Delete(tx, row.ID))
			if sign*row.Rank == 150 {
				_, err = tasks.Insert(tx, task{Rank: sign * 100})
			}
		}
		return ranks, err
	})
	var want []int
	for rank := range n {
		want = append(want, rank)
	}
	want = slices.Delete(slices.Insert(want, 151, 100), 7, 8)
	for _, sign := range []int{+1, -1} {
		db := eddytest.Open(t, app)
		eddytest.Call(t, db, fill, sign)
		if got := eddytest.Call(t, db, drain, sign); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
