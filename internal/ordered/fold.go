package ordered

// FoldSlots is how many different folds a tree can remember.
const FoldSlots = 3

// Fold reduces a tree's entries to a number. Each subtree remembers its own,
// so after a change only the new nodes are visited. An empty tree folds to 0.
type Fold[V any] struct {
	// Slot is where subtrees remember this fold. Folds over one tree need one each.
	Slot int
	// Leaf returns the number for one entry.
	Leaf func(key string, v V) uint64
	// Concat returns the number for two runs of entries, given the first's length.
	Concat func(first uint64, firstLen int, second uint64) uint64
}

// Of returns the fold of t. Goroutines may call it on one tree at once.
func (f *Fold[V]) Of(t Tree[V]) uint64 {
	n := t.root
	if n == nil {
		return 0
	}
	if known := n.folds[f.Slot].Load(); known != 0 {
		return known
	}
	rest := f.Concat(f.Leaf(n.Key, n.Value), 1, f.Of(Tree[V]{n.right}))
	whole := f.Concat(f.Of(Tree[V]{n.left}), n.left.len(), rest)
	n.folds[f.Slot].Store(whole)
	return whole
}
