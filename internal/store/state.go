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
	// KeysOnly, if set, lets Row be an empty object. That spares reading it.
	KeysOnly bool

	state    State
	table    *Table
	interval Interval
	desc     bool
	stored   *pebble.Iterator
	// onStored says that stored is on an entry that is yet to be returned. Else
	// it moves first, which spares a scan that stops early one step.
	started, onStored, storedDone bool
	laid                          [2]overlaySpan
	passedHidden                  bool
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
	it := &Iterator{state: s, table: index.Table, interval: iv, desc: desc, storedDone: iv.Empty()}
	if it.lay(iv); !iv.Empty() {
		it.stored, it.err = s.Snapshot.pebble.NewIter(&pebble.IterOptions{LowerBound: []byte(iv.Start), UpperBound: []byte(iv.End)})
	}
	if gap, ok := s.Overlays[0].gapAtEdge(iv, desc); ok && it.stored != nil {
		it.leap(gap)
	}
	return it
}

// lay makes the overlays' entries in iv those that are yet to be returned.
func (it *Iterator) lay(iv Interval) {
	for i, overlay := range it.state.Overlays {
		first := overlay.rows.Rank(iv.Start)
		it.laid[i] = overlaySpan{overlay.rows, first, max(first, overlay.rows.Rank(iv.End))}
	}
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
		it.passedHidden = true
		if gap, ok := it.state.Overlays[0].gapAt(next.Key); ok {
			it.leap(gap)
		}
	}
	return false
}

// leap moves past the gap that the iterator is in.
func (it *Iterator) leap(gap Interval) {
	if it.desc {
		it.lay(Interval{it.interval.Start, gap.Start})
		it.onStored = it.stored.SeekLT([]byte(gap.Start))
	} else {
		it.lay(Interval{gap.End, it.interval.End})
		it.onStored = it.stored.SeekGE([]byte(gap.End))
	}
	it.started, it.storedDone, it.err = true, !it.onStored, it.stored.Error()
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
	if it.KeysOnly {
		it.Key, it.Row = string(key), Row{JSON: "{}"}
		return true
	}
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
	it.reportDead()
	return errors.Join(it.err, it.stored.Close())
}
