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
	// overlay maps index keys to rows. The zero Row hides the snapshot's.
	overlay ordered.Tree[Row]
}

// With returns the state after c.
func (s State) With(c *Change) State {
	for slot := range c.Table.Indexes {
		if c.OldKeys != nil && (c.NewKeys == nil || c.NewKeys[slot] != c.OldKeys[slot]) {
			s.overlay = s.overlay.Set(c.OldKeys[slot], Row{})
		}
		if c.NewKeys != nil {
			s.overlay = s.overlay.Set(c.NewKeys[slot], c.After)
		}
	}
	return s
}

// Get returns the row under a key of the table's index by id.
func (s State) Get(t *Table, rowKey string) (Row, error) {
	if row, ok := s.overlay.Get(rowKey); ok {
		return row, nil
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
	// The overlay's entries at positions [first, limit) are yet to be returned.
	first, limit int
	err          error
}

// Scan returns an iterator before the first entry of iv, or the last if desc.
func (s State) Scan(index *Index, iv Interval, desc bool) *Iterator {
	it := &Iterator{state: s, table: index.Table, desc: desc, storedDone: iv.Empty()}
	if !iv.Empty() {
		it.first, it.limit = s.overlay.Rank(iv.Start), s.overlay.Rank(iv.End)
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
		if it.first == it.limit {
			return it.onStored && it.takeStored()
		}
		position := it.first
		if it.desc {
			position = it.limit - 1
		}
		laid := it.state.overlay.At(position)
		if it.onStored {
			order := strings.Compare(string(it.stored.Key()), laid.Key)
			if order != 0 && order > 0 == it.desc {
				return it.takeStored()
			}
			it.onStored = order != 0
		}
		if it.desc {
			it.limit--
		} else {
			it.first++
		}
		if it.Key, it.Row = laid.Key, laid.Value; it.Row.Exists() {
			return true
		}
	}
	return false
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
	both := string(key) + string(v) // one allocation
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
