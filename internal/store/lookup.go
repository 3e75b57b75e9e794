package store

import "github.com/cockroachdb/pebble/v2"

// Lookup gets many rows by id through one iterator, which is quicker than a Get
// for each. Its zero value is ready, and its owner must close it.
type Lookup struct {
	snapshot *Snapshot
	stored   *pebble.Iterator
}

// Get returns what s.Get would.
func (l *Lookup) Get(s State, t *Table, rowKey string) (_ Row, err error) {
	if l.snapshot != s.Snapshot { // one row does not repay an iterator
		if err := l.Close(); err != nil {
			return Row{}, err
		}
		l.snapshot = s.Snapshot
		return s.Get(t, rowKey)
	}
	for _, overlay := range s.Overlays {
		if row, ok := overlay.rows.Get(rowKey); ok {
			return row, nil
		}
	}
	if l.stored == nil {
		if l.stored, err = s.Snapshot.pebble.NewIter(nil); err != nil {
			return Row{}, err
		}
	}
	if !l.stored.SeekPrefixGE([]byte(rowKey)) { // a key's prefix is all of it
		return Row{}, l.stored.Error()
	}
	encoded, err := l.stored.ValueAndErr()
	if err != nil {
		return Row{}, err
	}
	return t.decodeRow(string(encoded))
}

// Close leaves l ready for use again.
func (l *Lookup) Close() error {
	stored := l.stored
	if *l = (Lookup{}); stored == nil {
		return nil
	}
	return stored.Close()
}
