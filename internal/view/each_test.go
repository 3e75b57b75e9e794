package view_test

import (
	"slices"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
)

type node struct {
	eddy.Doc[node]
	N      int           `json:"n"`
	Parent eddy.ID[node] `json:"parent"`
}

func TestRowsThatNeedARelatedRowAreReadAsTheyAreAskedFor(t *testing.T) {
	app := eddy.New()
	nodes := eddy.NewTable[node](app, "nodes")
	hasParent := eddy.ToOne(nodes, nodes, eddy.Join{From: "parent"}).Exists()
	chain := eddy.Mutation(app, "chain", func(tx *eddy.Writer, length int) (last eddy.ID[node], err error) {
		for n := 0; n < length && err == nil; n++ {
			last, err = nodes.Insert(tx, node{N: n, Parent: last})
		}
		return last, err
	})
	first := eddy.Query(app, "first", func(q *eddy.Reader, _ eddy.None) (node, error) {
		return nodes.All().Where(hasParent).First(q)
	})
	// Each delete orphans the next row, which the loop must not notice. Its body does.
	prune := eddy.Mutation(app, "prune", func(tx *eddy.Writer, limit int) (pruned []int, err error) {
		for row, err := range nodes.All().Where(hasParent).Limit(limit).Rows(tx) {
			if err == nil {
				err = nodes.Delete(tx, row.ID)
			}
			if err != nil {
				return nil, err
			}
			if _, err := nodes.Get(tx, row.ID); err != nil {
				pruned = append(pruned, row.N)
			}
		}
		return pruned, nil
	})
	db, err := app.Open(eddy.Options{InMemory: true, Limits: eddy.Limits{ReadRows: 20}})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()

	eddytest.Call(t, db, chain, 100)
	if got := eddytest.Call(t, db, first, eddy.None{}); got.N != 1 {
		t.Errorf("the first row with a parent is %d, want 1", got.N)
	}
	if got := eddytest.Call(t, db, prune, 3); !slices.Equal(got, []int{1, 2, 3}) {
		t.Errorf("pruned %v, want [1 2 3]", got)
	}
}
