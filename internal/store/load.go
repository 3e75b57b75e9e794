package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/eddy/eddy/internal/value"
)

// Load adds any number of new rows in one atomic step, in bounded memory. Nothing
// else may write to the store meanwhile.
//
// The rows' index entries are sorted on disk, and among them the demands that the
// rows make of each other and of the stored ones. A demand sorts just before the
// entries that bear on it, so one pass judges them all.
type Load struct {
	store   *Store
	sorter  sorter
	rowText []byte
	records int
}

// The kinds of records, in the order in which those of one key must meet the judge.
const (
	recordNeed byte = iota
	recordClaim
	recordEntry
)

// Demand names one rule as it applies to one row. Its numbers are the caller's.
type Demand struct {
	// Row rises from row to row, and is above 0.
	Row  uint64
	Rule uint32
}

// Refusal is the unmet demand of the earliest row that has one.
type Refusal struct {
	Demand
	// Rival is the Row of an earlier claim of the same key, or 0.
	Rival uint64
}

func (*Refusal) Error() string { return "a loaded row breaks a rule" }

// NewLoad begins a load, which the caller closes. Dir is the store's folder, on
// the real file system.
func (s *Store) NewLoad(dir string) *Load {
	return &Load{store: s, sorter: sorter{scratch: &scratch{dir: dir}, limit: runBytes}}
}

// Close removes the load's files.
func (l *Load) Close() {
	_ = l.sorter.wait()
	l.sorter.scratch.remove()
}

// NewRow passes text from outside through today's type, and keeps the members
// that the type does not name.
func (t *Table) NewRow(text value.JSON, d value.Decoder) (Row, error) {
	shown, err := t.Type.Conform(text, d)
	if err != nil || shown == text {
		return Row{JSON: shown}, err
	}
	if kept := t.Type.Carry(text, shown, shown); kept != shown {
		return Row{shown, kept}, nil
	}
	return Row{JSON: shown}, nil
}

// Whole returns a row of t with the stored members that today's type does not name.
func (r Row) Whole(t *Table) value.JSON {
	if r.stored == "" {
		return r.JSON
	}
	return t.Type.Carry(r.stored, r.JSON, r.JSON)
}

// Add adds a row. Its id must be fresh, or claimed.
func (l *Load) Add(t *Table, row Row) error {
	l.rowText = t.appendRow(l.rowText[:0], row)
	keys := t.keys(row.JSON)
	for slot, index := range t.Indexes {
		if err := l.add(keys[slot], recordEntry, entry(index, l.rowText, keys[0])); err != nil {
			return err
		}
	}
	return nil
}

// Claim demands that no stored key begins with prefix, and that no other row claims it.
func (l *Load) Claim(prefix string, d Demand) error { return l.demand(prefix, recordClaim, d) }

// Need demands that some key begins with prefix, be it stored or loaded. All needs
// in one index must span the same number of columns.
func (l *Load) Need(prefix string, d Demand) error { return l.demand(prefix, recordNeed, d) }

func (l *Load) demand(prefix string, kind byte, d Demand) error {
	return l.add(prefix, kind, binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(make([]byte, 0, 12), d.Row), d.Rule))
}

func (l *Load) add(key string, kind byte, v []byte) error {
	l.records++
	return l.sorter.add(key, kind, v)
}

// Commit stores all the rows durably, as of the timestamp ts, or none of them.
// An unmet demand is a *Refusal. It tells progress what share of the work is done.
func (l *Load) Commit(ctx context.Context, ts int64, progress func(share float64)) error {
	if err := l.add(string(timestampKey), recordEntry, appendInt(ts)); err != nil {
		return err
	}
	stored, err := l.store.db.NewIter(nil)
	if err != nil {
		return err
	}
	j, in, done := judge{stored: stored}, ingestion{store: l.store, scratch: l.sorter.scratch}, 0
	err = l.sorter.merge(func(key []byte, kind byte, v []byte) error {
		if done++; done%4096 == 0 {
			if progress(float64(done) / float64(l.records)); ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		if j.see(key, kind, v); kind != recordEntry || j.refusal != nil {
			return j.err
		}
		return in.set(key, v)
	})
	j.settleNeed(nil)
	if err = errors.Join(cmp.Or(err, j.err), stored.Close()); err == nil && j.refusal != nil {
		err = j.refusal
	}
	return in.finish(ctx, err)
}

// judge follows the sorted records, and finds the demands that are not met.
type judge struct {
	stored *pebble.Iterator
	// needed is a key that waits for the next entry, and claimed the last that was claimed.
	needed, claimed []byte
	need, claim     Demand
	refusal         *Refusal
	err             error
}

func (j *judge) see(key []byte, kind byte, v []byte) {
	if kind == recordEntry {
		j.settleNeed(key)
		return
	}
	switch d := (Demand{binary.BigEndian.Uint64(v), binary.BigEndian.Uint32(v[8:])}); {
	case kind == recordNeed:
		if !bytes.Equal(key, j.needed) {
			j.settleNeed(nil)
			j.needed, j.need = append(j.needed, key...), d
		}
	case bytes.Equal(key, j.claimed):
		j.refuse(Refusal{d, j.claim.Row})
	default:
		if j.claimed, j.claim = append(j.claimed[:0], key...), d; j.isStored(key) {
			j.refuse(Refusal{Demand: d})
		}
	}
}

// settleNeed judges the waiting need, given the only loaded key that could meet it.
func (j *judge) settleNeed(next []byte) {
	if len(j.needed) > 0 && !bytes.HasPrefix(next, j.needed) && !j.isStored(j.needed) {
		j.refuse(Refusal{Demand: j.need})
	}
	j.needed = j.needed[:0]
}

func (j *judge) isStored(prefix []byte) bool {
	found := j.stored.SeekGE(prefix) && bytes.HasPrefix(j.stored.Key(), prefix)
	if j.err == nil {
		j.err = j.stored.Error() // the next seek would clear it
	}
	return found
}

func (j *judge) refuse(r Refusal) {
	if j.refusal == nil || r.Row < j.refusal.Row {
		j.refusal = new(r)
	}
}
