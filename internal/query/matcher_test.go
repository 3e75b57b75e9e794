package query

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eddy/eddy/internal/store"
)

func TestMatcherEqualsLinearScan(t *testing.T) {
	table := &store.Table{}
	for slot := range 3 {
		table.Indexes = append(table.Indexes, &store.Index{Table: table, Slot: slot})
	}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		spread := 2 + random.IntN(200)
		key := func() string { return fmt.Sprint(random.IntN(spread)) } // some are prefixes of others
		var m Matcher
		var watches []*Watch
		for step := range 600 {
			if shrinking := step/150%2 == 1; len(watches) > 0 && shrinking == (random.IntN(5) > 0) {
				i := random.IntN(len(watches))
				m.Remove(watches[i])
				watches = slices.Delete(watches, i, i+1)
			} else {
				read := Read{Index: table.Indexes[random.IntN(3)], Interval: store.Interval{Start: key(), End: key()}}
				if read.Index.IsByID() || random.IntN(3) == 0 {
					read.End = read.Start + "\x00"
				}
				watches = append(watches, m.Add(read, step))
			}

			c := &store.Change{Table: table, OldKeys: []string{key(), key(), key()}}
			c.NewKeys = []string{c.OldKeys[0], c.OldKeys[1], key()}
			switch random.IntN(4) {
			case 0:
				c.OldKeys = nil
			case 1:
				c.NewKeys = nil
			}
			var got, want []int
			m.Match(c, func(w *Watch) { got = append(got, w.Owner.(int)) })
			for _, w := range watches {
				holds := func(keys []string) bool {
					return keys != nil && w.Start <= keys[w.Index.Slot] && keys[w.Index.Slot] < w.End
				}
				if holds(c.OldKeys) || holds(c.NewKeys) {
					want = append(want, w.Owner.(int))
				}
			}
			if slices.Sort(got); !slices.Equal(got, want) || m.Len() != len(watches) {
				t.Fatalf("seed %d, step %d: matched %v of %d, want %v of %d", seed, step, got, m.Len(), want, len(watches))
			}
			for _, tree := range m.trees {
				checkTree(t, tree)
			}
		}
	}
}

// checkTree checks what keeps a match within O(log n + k).
func checkTree(t *testing.T, w *Watch) (height int, maxEnd string) {
	if w == nil {
		return 0, ""
	}
	left, leftEnd := checkTree(t, w.left)
	right, rightEnd := checkTree(t, w.right)
	height, maxEnd = 1+max(left, right), max(w.End, leftEnd, rightEnd)
	if max(left-right, right-left) > 1 || w.depth() != height || w.farthest.End != maxEnd {
		t.Fatalf("a node has height %d and end %q over heights %d and %d and end %q", w.depth(), w.farthest.End, left, right, maxEnd)
	}
	return height, maxEnd
}
