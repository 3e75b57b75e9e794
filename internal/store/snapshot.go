package store

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// Snapshot is the durable state at one timestamp. Goroutines may share it.
// It stays readable until its last holder releases it.
type Snapshot struct {
	// TS is the timestamp of its last commit, in Unix microseconds.
	TS      int64
	version int64 // for the row cache
	store   *Store
	pebble  *pebble.Snapshot
	unbuilt map[*Index]bool
	holders atomic.Int32
}

func (s *Store) snapshot(ts int64) *Snapshot {
	s.mu.Lock()
	s.snapshots++
	s.mu.Unlock()
	return (&Snapshot{TS: ts, version: s.rows.version, store: s, pebble: s.db.NewSnapshot(), unbuilt: s.unbuilt}).Hold()
}

// Hold adds a holder. Only a holder may call it.
func (s *Snapshot) Hold() *Snapshot {
	s.holders.Add(1)
	return s
}

// Release drops a holder.
func (s *Snapshot) Release() {
	if s.holders.Add(-1) > 0 {
		return
	}
	store := s.store
	store.mu.Lock()
	defer store.mu.Unlock()
	store.released = append(store.released, s.pebble)
	if store.snapshots--; store.snapshots == 0 && store.idle != nil {
		close(store.idle)
	}
}

// Pebble looks for a compaction whenever its oldest snapshot closes. Closing
// many at once, newest first, has it look once for them all.
const snapshotsPerClose = 32

func (s *Store) closeReleased(atLeast int) {
	s.mu.Lock()
	var released []*pebble.Snapshot
	if len(s.released) >= atLeast {
		released, s.released = s.released, nil
	}
	s.mu.Unlock()
	for _, snapshot := range slices.Backward(released) {
		_ = snapshot.Close() // it only unlinks the snapshot
	}
}

// get returns the value under key, or "" if there is none.
func get(r pebble.Reader, key []byte) (string, error) {
	v, closer, err := r.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	text := string(v)
	return text, closer.Close()
}
