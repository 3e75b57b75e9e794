package store

import (
	"context"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Pebble keeps deleted keys and old versions until a compaction meets them, which
// on a quiet store may be never, and every scan steps over them all. So scans
// report such dead entries, and once they have lost as much time as a compaction
// takes, the keys that the last one crossed are compacted in the background.

const (
	// A scan reports its dead entries if they outnumber its rows by minDead.
	minDead = 1024
	// deadTime is about what a step over one takes.
	deadTime = 200 * time.Nanosecond
	// minSweepTime stands for the time of a sweep, unless the last took longer.
	minSweepTime = 40 * time.Millisecond
)

// sweeper runs one compaction at a time. Its zero value is ready.
type sweeper struct {
	mu sync.Mutex
	// lost is the time that scans lost since the last sweep, and took how long that ran.
	lost, took time.Duration
	// While a sweep runs, cancel stops it and done closes at its end.
	cancel context.CancelFunc
	done   chan struct{}
}

// reportDead is called at the end of each scan.
func (it *Iterator) reportDead() {
	stats := it.stored.Stats()
	steps := func(kind pebble.IteratorStatsKind) int {
		return stats.ForwardStepCount[kind] + stats.ReverseStepCount[kind]
	}
	rows := steps(pebble.InterfaceCall)
	dead := steps(pebble.InternalIterCall) - rows
	if dead < rows+minDead {
		return
	}
	crossed := it.interval
	if it.stored.Valid() && it.desc {
		crossed.Start = string(it.stored.Key())
	} else if it.stored.Valid() {
		crossed.End = string(it.stored.Key()) + "\x00"
	}
	it.state.Snapshot.store.noteDead(crossed, dead)
}

func (s *Store) noteDead(crossed Interval, dead int) {
	w := &s.sweeper
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lost += time.Duration(dead) * deadTime; w.done != nil || w.lost < max(w.took, minSweepTime) || s.Err() != nil {
		return
	}
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(s.failed)
	w.done = make(chan struct{})
	go s.sweep(ctx, crossed)
}

func (s *Store) sweep(ctx context.Context, iv Interval) {
	w, start := &s.sweeper, time.Now()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.cancel()
		close(w.done)
		w.lost, w.took, w.cancel, w.done = 0, time.Since(start), nil, nil
	}()
	defer s.failOnPanic()
	s.closeReleased(0) // or they would keep what was live in them
	// Pebble logs a failure itself, and no row depends on the sweep.
	_ = s.db.Compact(ctx, []byte(iv.Start), []byte(iv.End), false)
}

// stopSweep returns once no sweep runs, or the store has failed. No scan may be under way.
func (s *Store) stopSweep() {
	w := &s.sweeper
	w.mu.Lock()
	cancel, done := w.cancel, w.done
	w.mu.Unlock()
	if done != nil {
		cancel()
		select {
		case <-done:
		case <-s.failed.Done():
		}
	}
}
