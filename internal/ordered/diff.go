package ordered

import "iter"

// Change is one key at which two trees differ. Before or After is the zero
// value where that tree lacks the key.
type Change[V any] struct {
	Key           string
	Before, After V
	// At is the key's position once all earlier changes have been applied.
	At int
}

// Diff yields the changes from before to after in key order. Its cost follows
// the nodes that the trees do not share.
func Diff[V comparable](before, after Tree[V]) iter.Seq[Change[V]] {
	return func(yield func(Change[V]) bool) {
		var spaceA, spaceB [32]piece[V]
		a, b := frontier[V](spaceA[:0]).push(before.root), frontier[V](spaceB[:0]).push(after.root)
		for at := 0; len(a) > 0 || len(b) > 0; {
			x, y := a.top(), b.top()
			switch {
			case x == y:
				a, b, at = a.pop(), b.pop(), at+max(x.whole, 1)
				continue
			case x.whole > 0 && x.whole >= y.whole:
				a = a.open()
				continue
			case y.whole > 0:
				b = b.open()
				continue
			}
			change := Change[V]{At: at}
			if x.node != nil && (y.node == nil || x.node.Key <= y.node.Key) {
				change.Key, change.Before, a = x.node.Key, x.node.Value, a.pop()
			}
			if y.node != nil && (x.node == nil || y.node.Key <= x.node.Key) {
				change.Key, change.After, b = y.node.Key, y.node.Value, b.pop()
				at++
			}
			if change.Before != change.After && !yield(change) {
				return
			}
		}
	}
}

// piece is a subtree of size whole, or just its root's entry if whole is 0.
type piece[V any] struct {
	node  *node[V]
	whole int
}

// frontier is what remains of a tree in an ordered walk, nearest piece last.
type frontier[V any] []piece[V]

func (f frontier[V]) push(n *node[V]) frontier[V] {
	if n == nil {
		return f
	}
	return append(f, piece[V]{n, n.size})
}

func (f frontier[V]) pop() frontier[V] { return f[:len(f)-1] }

func (f frontier[V]) top() piece[V] {
	if len(f) == 0 {
		return piece[V]{}
	}
	return f[len(f)-1]
}

func (f frontier[V]) open() frontier[V] {
	n := f.top().node
	return append(f.pop().push(n.right), piece[V]{node: n}).push(n.left)
}
