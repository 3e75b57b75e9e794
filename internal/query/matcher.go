package query

import (
	"github.com/eddy/eddy/internal/store"
)

// Matcher finds the reads that a change touches, in O(log n + k). Its zero value
// is empty. It is for one goroutine at a time.
type Matcher struct {
	// rows chains the reads by id, through Watch.left and Watch.right.
	rows   map[string]*Watch
	trees  map[*store.Index]*Watch
	serial uint64
	count  int
}

// Len returns the number of watches.
func (m *Matcher) Len() int { return m.count }

// Watch is a read in a Matcher.
type Watch struct {
	Read
	Owner any

	// The rest makes it a node of an interval tree.
	left, right *Watch
	// farthest has the highest End in this subtree.
	farthest *Watch
	// order is a serial number, above the height in its low byte.
	order uint64
}

// Add starts to watch read on behalf of owner.
func (m *Matcher) Add(read Read, owner any) *Watch {
	w := new(Watch)
	m.Start(w, read, owner)
	return w
}

// Start is Add with the caller's memory, which stays in place until it is removed.
func (m *Matcher) Start(w *Watch, read Read, owner any) {
	if m.rows == nil {
		m.rows, m.trees = map[string]*Watch{}, map[*store.Index]*Watch{}
	}
	m.serial++
	m.count++
	*w = Watch{Read: read, Owner: owner, order: m.serial << 8}
	if !read.Index.IsByID() {
		m.trees[read.Index] = m.trees[read.Index].insert(w)
		return
	}
	if w.right = m.rows[read.Start]; w.right != nil {
		w.right.left = w
	}
	m.rows[read.Start] = w
}

// AddAll watches each of the reads.
func (m *Matcher) AddAll(reads []*Read, owner any) []Watch {
	watches := make([]Watch, len(reads))
	for i, read := range reads {
		m.Start(&watches[i], *read, owner)
	}
	return watches
}

// Remove stops a watch, which must be in m.
func (m *Matcher) Remove(w *Watch) {
	m.count--
	switch {
	case !w.Index.IsByID():
		m.trees[w.Index] = m.trees[w.Index].remove(w)
		return
	case w.left != nil:
		w.left.right = w.right
	case w.right != nil:
		m.rows[w.Start] = w.right
	default:
		delete(m.rows, w.Start)
	}
	if w.right != nil {
		w.right.left = w.left
	}
}

// RemoveAll stops each of the watches.
func (m *Matcher) RemoveAll(watches []Watch) {
	for i := range watches {
		m.Remove(&watches[i])
	}
}

// Match visits once each watch that holds a key of the row before or after c.
// Visit must not change m.
func (m *Matcher) Match(c *store.Change, visit func(*Watch)) {
	if m.rows == nil {
		return
	}
	for w := m.rows[c.Key()]; w != nil; w = w.right {
		visit(w)
	}
	for _, index := range c.Table.Indexes[1:] {
		tree, slot := m.trees[index], index.Slot
		if c.OldKeys != nil {
			tree.stab(c.OldKeys[slot], "", visit)
		}
		switch {
		case c.OldKeys == nil:
			tree.stab(c.NewKeys[slot], "", visit)
		case c.NewKeys != nil && c.NewKeys[slot] != c.OldKeys[slot]:
			tree.stab(c.NewKeys[slot], c.OldKeys[slot], visit)
		}
	}
}

// Relevant reports whether a change that touches the read can alter its result.
// Inserts, deletes and changed keys always can.
func (r *Read) Relevant(c *store.Change) bool {
	slot := r.Index.Slot
	return c.OldKeys == nil || c.NewKeys == nil || c.OldKeys[slot] != c.NewKeys[slot] || r.Columns.Affected(c)
}
