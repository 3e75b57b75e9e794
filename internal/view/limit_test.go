package view_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
)

// A rare filter makes a part keep spare rows, which must never show, and must stay current.
func TestALimitOverARareFilter(t *testing.T) {
	const limit = 2
	app := eddy.New()
	nodes := eddy.NewTable[node](app, "nodes")
	hasMarkedParent := eddy.ToOne(nodes, nodes, eddy.Join{From: "parent"}).Where(eddy.Gt("n", 0)).Exists()
	list := eddy.Query(app, "list", func(_ *eddy.Reader, related bool) (eddy.List[node], error) {
		if related {
			return nodes.All().Where(hasMarkedParent).Limit(limit).List(), nil
		}
		return nodes.All().Where(eddy.Gt("n", 0)).Desc().Limit(limit).List(), nil
	})
	chain := eddy.Mutation(app, "chain", func(tx *eddy.Writer, length int) (ids []eddy.ID[node], err error) {
		for last := eddy.ID[node](""); len(ids) < length && err == nil; ids = append(ids, last) {
			last, err = nodes.Insert(tx, node{Parent: last})
		}
		return ids, err
	})
	mark := eddy.Mutation(app, "mark", func(tx *eddy.Writer, marks []node) (_ eddy.None, err error) {
		for i := 0; i < len(marks) && err == nil; i++ {
			err = nodes.Update(tx, marks[i].ID, func(row *node) { row.N = marks[i].N })
		}
		return eddy.None{}, err
	})
	db := eddytest.Open(t, app)
	ids := eddytest.Call(t, db, chain, 200)
	subs := map[bool]*eddytest.Subscription[eddy.List[node]]{}
	shown := map[bool][]node{}
	for _, related := range []bool{false, true} {
		subs[related] = eddytest.Subscribe(t, db, list, related)
		subs[related].Next()
	}
	random := rand.New(rand.NewPCG(1, 1))
	for step := range 200 {
		marks := make([]node, 1+random.IntN(1<<random.IntN(7)))
		for i := range marks {
			if marks[i].ID = ids[5*random.IntN(len(ids)/5)]; step/20%2 == 0 && random.IntN(4) > 0 {
				marks[i].N = 1 + step
			}
		}
		eddytest.Call(t, db, mark, marks)
		for related, sub := range subs {
			if want := eddytest.Call(t, db, list, related).Value(); !slices.Equal(want, shown[related]) {
				if shown[related] = sub.Next().Value(); !slices.Equal(shown[related], want) {
					t.Fatalf("step %d, related %t: got %v, want %v", step, related, shown[related], want)
				}
			}
		}
	}
}
