package store

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/eddy/eddy/internal/ordered"
)

// State is a snapshot with changes laid over it that are not durable yet. It is
// an immutable value, readable while someone holds the snapshot.
type State struct {
	Snapshot *Snapshot
	// Overlays lie over the snapshot, the first on top: a mutation's own writes,
	// then those of others.
	Overlays [2]Overlay
}

// Overlay is an immutable set of changes, by index key. Its zero value is empty.
type Overlay struct {
	rows ordered.Tree[Row] // the zero Row hides what lies below
}

// With returns the overlay after c.
func (o Overlay) With(c *Change) Overlay {
	for slot := range c.Table.Indexes {
		if c.leaves(slot) {
			o.rows = o.rows.Set(c.OldKeys[slot], Row{})
		}
		if c.NewKeys != nil {
			o.rows = o.rows.Set(c.NewKeys[slot], c.After)
		}
	}
	return o
}

// Get returns the row under a key of the table's index by id.
func (s State) Get(t *Table, rowKey string) (Row, error) {
	for _, overlay := range s.Overlays {
		if row, ok := overlay.rows.Get(rowKey); ok {
			return row, nil
		}
	}
	encoded, err := get(s.Snapshot.pebble, []byte(rowKey))
	if encoded == "" {
		return Row{}, err
	}
	return t.decodeRow(encoded)
}

// Iterator walks an interval of one index. Its owner must close it.
type Iterator struct {
	// Key and Row are those of the entry that Next moved to.
	Key string
	Row Row

	state  State
	table  *Table
	desc   bool
	stored *pebble.Iterator
	// onStored says that stored is on an entry that is yet to be returned. Else
	// it moves first, which spares a scan that stops early one step.
	started, onStored, storedDone bool
	laid                          [2]overlaySpan
	err                           error
}

// overlaySpan is the entries of an overlay that are yet to be returned.
type overlaySpan struct {
	rows         ordered.Tree[Row]
	first, limit int
}

// Scan returns an iterator before the first entry of iv, or the last if desc.
func (s State) Scan(index *Index, iv Interval, desc bool) *Iterator {
	if !index.Ready(s.Snapshot) {
		return &Iterator{err: notReady(index)}
	}
	return s.scan(index, iv, desc)
}

func (s State) scan(index *Index, iv Interval, desc bool) *Iterator {
	it := &Iterator{state: s, table: index.Table, desc: desc, storedDone: iv.Empty()}
	if !iv.Empty() {
		for i, overlay := range s.Overlays {
			it.laid[i] = overlaySpan{overlay.rows, overlay.rows.Rank(iv.Start), overlay.rows.Rank(iv.End)}
		}
		it.stored, it.err = s.Snapshot.pebble.NewIter(&pebble.IterOptions{LowerBound: []byte(iv.Start), UpperBound: []byte(iv.End)})
	}
	return it
}

// Next moves to the next entry. It returns false at the end, or on an error.
func (it *Iterator) Next() bool {
	for it.err == nil {
		if !it.onStored && !it.storedDone {
			it.onStored = it.moveStored()
			if it.storedDone = !it.onStored; it.storedDone && it.stored.Error() != nil {
				return false
			}
		}
		next, found := it.peek(&it.laid[0])
		if below, ok := it.peek(&it.laid[1]); ok && (!found || it.before(below.Key, next.Key)) {
			next, found = below, true
		}
		if !found || it.onStored && it.before(string(it.stored.Key()), next.Key) {
			return it.onStored && it.takeStored()
		}
		it.onStored = it.onStored && string(it.stored.Key()) != next.Key
		it.skip(&it.laid[0], next.Key)
		it.skip(&it.laid[1], next.Key)
		if it.Key, it.Row = next.Key, next.Value; it.Row.Exists() {
			return true
		}
	}
	return false
}

func (it *Iterator) before(a, b string) bool { return a != b && a > b == it.desc }

func (it *Iterator) peek(span *overlaySpan) (ordered.Entry[Row], bool) {
	switch {
	case span.first == span.limit:
		return ordered.Entry[Row]{}, false
	case it.desc:
		return span.rows.At(span.limit - 1), true
	}
	return span.rows.At(span.first), true
}

func (it *Iterator) skip(span *overlaySpan, key string) {
	switch next, ok := it.peek(span); {
	case !ok || next.Key != key:
	case it.desc:
		span.limit--
	default:
		span.first++
	}
}

func (it *Iterator) moveStored() bool {
	started := it.started
	it.started = true
	switch {
	case started && it.desc:
		return it.stored.Prev()
	case started:
		return it.stored.Next()
	case it.desc:
		return it.stored.Last()
	}
	return it.stored.First()
}

func (it *Iterator) takeStored() bool {
	it.onStored = false
	key := it.stored.Key()
	v, err := it.stored.ValueAndErr()
	if it.err = err; err != nil {
		return false
	}
	var text strings.Builder // one allocation for both
	text.Grow(len(key) + len(v))
	text.Write(key)
	text.Write(v)
	both := text.String()
	it.Key = both[:len(key)]
	if rowKey, ok := pointsTo(both[len(key):]); ok {
		it.Row, it.err = it.state.Get(it.table, rowKey)
	} else {
		it.Row, it.err = it.table.decodeRow(both[len(key):])
	}
	return it.err == nil
}

// Close returns the error that stopped Next, if any.
func (it *Iterator) Close() error {
	if it.stored == nil {
		return it.err
	}
	return errors.Join(it.err, it.stored.Close())
}
