package store

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/cockroachdb/pebble/v2"

	"github.com/eddy/eddy/eddytype"
)

// A new index on a small table is built in Open. On a larger one, commits keep it
// up from the start while Build fills in the rows that were there before. Until
// both have met, a scan of it is an error, so nobody sees a part of it.

const (
	// SmallTable is the most rows that Open indexes itself, in well under a second.
	SmallTable = 50_000
	// buildStepBytes bounds how long commits wait for one step of a build.
	buildStepBytes = 256 << 10
)

// Ready reports whether the index is whole in the snapshot.
func (x *Index) Ready(s *Snapshot) bool { return !s.unbuilt[x] }

// Unbuilt returns the indexes that are not whole in the snapshot.
func (s *Snapshot) Unbuilt() (indexes []*Index) {
	for index := range s.unbuilt {
		indexes = append(indexes, index)
	}
	return indexes
}

func notReady(index *Index) error {
	return eddytype.Errorf(eddytype.CodeIndexBuilding, "index %v is still being built; try again later", index)
}

// Count returns how many rows the table has in the snapshot, or most if it has more.
func (s *Snapshot) Count(t *Table, most int) (n int, err error) {
	keys := Under(t.ByID().Prefix)
	it, err := s.pebble.NewIter(&pebble.IterOptions{LowerBound: []byte(keys.Start), UpperBound: []byte(keys.End)})
	if err != nil {
		return 0, err
	}
	for ok := it.First(); ok && n < most; ok = it.Next() {
		n++
	}
	return n, it.Close()
}

// checkRows reads every row of t, which checks it against today's type.
func checkRows(t *Table, base *Snapshot) error {
	rows := State{Snapshot: base}.Scan(t.ByID(), Under(t.ByID().Prefix), false)
	for more := true; more; {
		more = rows.Next()
	}
	return rows.Close()
}

// buildNow makes a small table's index whole. The next synced write makes it durable.
func (s *Store) buildNow(index *Index) error {
	for progress := new(buildProgress); !progress.Filled; {
		batch := s.db.NewBatch()
		if err := errors.Join(s.fill(index, progress, batch), commit(batch, pebble.NoSync)); err != nil {
			return err
		}
	}
	built := s.snapshot(0)
	defer built.Release()
	return built.CheckUnique(context.Background(), index)
}

// buildProgress is stored with each step, so a build goes on after a crash.
type buildProgress struct {
	// After is the key of the last row that has its entry.
	After  []byte `json:"after"`
	Rows   int    `json:"rows"`
	Filled bool   `json:"filled"`
}

// fill adds one step's entries to batch. It runs on the writer, so no commit can
// come between reading a row and writing its entry.
func (s *Store) fill(index *Index, progress *buildProgress, batch *pebble.Batch) error {
	t, now := index.Table, s.snapshot(0)
	defer now.Release()
	keys := Under(t.ByID().Prefix)
	keys.Start = max(keys.Start, string(progress.After)+"\x00")
	rows := State{Snapshot: now}.Scan(t.ByID(), keys, false)
	for batch.Len() < buildStepBytes && !progress.Filled {
		if progress.Filled = !rows.Next(); !progress.Filled {
			s.rowText = t.appendRow(s.rowText[:0], rows.Row)
			set(batch, t.keys(rows.Row.JSON)[index.Slot], entry(index, s.rowText, rows.Key))
			progress.After, progress.Rows = []byte(rows.Key), progress.Rows+1
		}
	}
	return rows.Close()
}

// Build finishes an index that Open left unbuilt, in steps between commits, and
// reports how many rows are done after each. The index is ready in the snapshots
// of later commits. After an error, Build may be called again.
func (s *Store) Build(ctx context.Context, index *Index, report func(rows int)) error {
	var progress buildProgress
	// save changes the index's catalog entry, in one batch with what change adds.
	save := func(change func(*catalogIndex, *pebble.Batch) error, opts *pebble.WriteOptions) error {
		return s.run(func() error {
			entries, batch := s.catalog.Tables[index.Table.Name].Indexes, s.db.NewBatch()
			entry := entries[index.Name]
			if err := change(&entry, batch); err != nil {
				return errors.Join(err, batch.Close())
			}
			entries[index.Name] = entry
			return s.saveCatalog(batch, opts)
		})
	}
	for !progress.Filled {
		err := errors.Join(ctx.Err(), save(func(entry *catalogIndex, batch *pebble.Batch) error {
			progress = *entry.Building
			err := s.fill(index, &progress, batch)
			entry.Building = new(progress)
			return err
		}, pebble.NoSync))
		if err != nil {
			return err
		}
		report(progress.Rows)
	}

	// No write can add a duplicate meanwhile, since its check would scan the index.
	var filled *Snapshot
	if err := s.run(func() error { filled = s.snapshot(0); return nil }); err != nil {
		return err
	}
	defer filled.Release()
	if err := filled.CheckUnique(ctx, index); err != nil {
		return err
	}
	return save(func(entry *catalogIndex, _ *pebble.Batch) error {
		entry.Building, s.unbuilt = nil, maps.Clone(s.unbuilt) // snapshots share the old one
		delete(s.unbuilt, index)
		return nil
	}, pebble.Sync)
}

// CheckUnique fails if the index is unique and two rows collide in it.
func (s *Snapshot) CheckUnique(ctx context.Context, index *Index) error {
	if !index.Unique {
		return nil
	}
	var lastKey string
	var last Row
	rows := State{Snapshot: s}.scan(index, Under(index.Prefix), false)
	for ctx.Err() == nil && rows.Next() {
		key, ok := index.UniqueKey(rows.Row.JSON)
		if ok && key == lastKey {
			err := fmt.Errorf("cannot build the unique index %v: rows %s and %s have the same %v; change or delete one first",
				index, last.ID(), rows.Row.ID(), index.Columns)
			return errors.Join(err, rows.Close())
		}
		lastKey, last = key, rows.Row
	}
	return errors.Join(ctx.Err(), rows.Close())
}
