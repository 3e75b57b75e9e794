package store

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
)

// buildBatchBytes keeps the memory of a build flat, however large the table.
const buildBatchBytes = 4 << 20

// build reads every row of t, which checks it against today's type, and gives
// it an entry in each of the indexes. The next synced write makes them durable.
func (s *Store) build(t *Table, indexes []*Index, base *Snapshot) error {
	rows := State{Snapshot: base}.Scan(t.ByID(), Under(t.ByID().Prefix), false)
	batch := s.db.NewBatch()
	for rows.Next() {
		keys := t.keys(rows.Row.JSON)
		s.rowText = t.appendRow(s.rowText[:0], rows.Row)
		for _, index := range indexes {
			set(batch, keys[index.Slot], entry(index, s.rowText, rows.Key))
		}
		if batch.Len() > buildBatchBytes {
			if err := commit(batch, pebble.NoSync); err != nil {
				return errors.Join(err, rows.Close())
			}
			batch = s.db.NewBatch()
		}
	}
	if err := errors.Join(rows.Close(), commit(batch, pebble.NoSync)); err != nil {
		return err
	}
	built := s.snapshot(base.TS)
	defer built.Release()
	for _, index := range indexes {
		if err := checkUnique(index, State{Snapshot: built}); err != nil {
			return err
		}
	}
	return nil
}

func checkUnique(index *Index, state State) error {
	if !index.Unique {
		return nil
	}
	var lastKey string
	var last Row
	rows := state.Scan(index, Under(index.Prefix), false)
	for rows.Next() {
		key, ok := index.UniqueKey(rows.Row.JSON)
		if ok && key == lastKey {
			err := fmt.Errorf("cannot build the unique index %v: rows %s and %s have the same %v; change or delete one first",
				index, last.ID(), rows.Row.ID(), index.Columns)
			return errors.Join(err, rows.Close())
		}
		lastKey, last = key, rows.Row
	}
	return rows.Close()
}
