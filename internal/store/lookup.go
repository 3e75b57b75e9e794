package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/eddy/eddy/internal/value"
)

// Lookup serves the many small reads of a join. It keeps its Pebble iterators
// from one to the next, and rows by id in the store's cache. Its zero value is
// ready, and its owner must close it.
type Lookup struct {
	snapshot *Snapshot
	byID     *pebble.Iterator
	gets     int
	spare    *Iterator
	key      []byte
}

// Get returns what s.Get would.
func (l *Lookup) Get(s State, t *Table, rowKey string) (Row, error) {
	for _, overlay := range s.Overlays {
		if row, ok := overlay.rows.Get(rowKey); ok {
			return row, nil
		}
	}
	return s.Snapshot.store.rows.get(rowKey, s.Snapshot.version, func() (Row, error) { return l.seek(s.Snapshot, t, rowKey) })
}

func (l *Lookup) seek(s *Snapshot, t *Table, rowKey string) (_ Row, err error) {
	if err := l.use(s); err != nil {
		return Row{}, err
	}
	if l.gets++; l.gets == 1 { // one row does not repay an iterator
		return State{Snapshot: s}.Get(t, rowKey)
	}
	if l.byID == nil {
		if l.byID, err = s.pebble.NewIter(nil); err != nil {
			return Row{}, err
		}
	}
	if l.key = append(l.key[:0], rowKey...); !l.byID.SeekPrefixGE(l.key) { // a key's prefix is all of it
		return Row{}, l.byID.Error()
	}
	encoded, err := l.byID.ValueAndErr()
	if err != nil {
		return Row{}, err
	}
	return t.decodeRow(string(encoded))
}

// Scan returns what s.Scan would. The caller hands it to Release, and does not close it.
func (l *Lookup) Scan(s State, index *Index, iv Interval, desc bool) *Iterator {
	if err := l.use(s.Snapshot); err != nil {
		return &Iterator{err: err}
	}
	it := l.spare
	if it == nil || iv.Empty() || !index.Ready(s.Snapshot) {
		return s.Scan(index, iv, desc)
	}
	l.spare, l.key = nil, append(append(l.key[:0], iv.Start...), iv.End...)
	it.stored.SetBounds(l.key[:len(iv.Start)], l.key[len(iv.Start):]) // which copies them
	*it = Iterator{state: s, table: index.Table, interval: iv, desc: desc, stored: it.stored}
	it.lay(iv)
	return it
}

// Glance is it.Next for a caller that keeps nothing. Key and Row may lie in Pebble's
// own memory, and are valid only until the iterator moves or is released.
func (l *Lookup) Glance(it *Iterator) bool {
	if it.err != nil || it.onStored || it.storedDone || it.laid[0].first < it.laid[0].limit || it.laid[1].first < it.laid[1].limit {
		return it.Next()
	}
	if it.storedDone = !it.moveStored(); it.storedDone {
		return false
	}
	v, err := it.stored.ValueAndErr()
	if it.err = err; err != nil {
		return false
	}
	it.Key = value.Borrow(it.stored.Key())
	if rowKey, ok := pointsTo(value.Borrow(v)); ok {
		it.Row, it.err = l.Get(it.state, it.table, rowKey)
	} else {
		it.Row, it.err = it.table.decodeRow(value.Borrow(v))
	}
	return it.err == nil
}

// Release takes back an iterator from Scan, and returns the error that stopped it.
func (l *Lookup) Release(it *Iterator) error {
	if l.spare != nil || it.state.Snapshot != l.snapshot || it.stored == nil || it.err != nil || it.stored.Error() != nil {
		return it.Close()
	}
	it.reportDead()
	it.stored.ResetStats()
	l.spare = it
	return nil
}

// use lets go of the iterators of any other snapshot than s.
func (l *Lookup) use(s *Snapshot) (err error) {
	if l.snapshot == s {
		return nil
	}
	if l.byID != nil {
		err = l.byID.Close()
	}
	if l.spare != nil {
		err = errors.Join(err, l.spare.Close())
	}
	*l = Lookup{snapshot: s}
	return err
}

// Close ends the lookup. Iterators may still be released afterwards.
func (l *Lookup) Close() error { return l.use(nil) }
