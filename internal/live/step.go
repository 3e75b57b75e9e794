package live

import (
	"slices"
	"sort"
	"time"

	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/store"
)

// step is one moment of the hub. A past step lasts while a run or a watcher holds
// it, and keeps the results that were current at it and are no longer.
type step struct {
	seq      uint64
	snapshot *store.Snapshot
	clock    time.Time
	holders  int
	outcomes map[*sharedQuery]outcome
	versions map[*sharedView]*result.Version
}

func (s *step) hold() *step {
	s.holders++
	return s
}

func (h *Hub) release(s *step) {
	if s.holders--; s.holders > 0 || s == h.now || h.closed() {
		return
	}
	i := h.pastFrom(s.seq)
	h.past = slices.Delete(h.past, i, i+1)
	h.trimHistory()
	s.snapshot.Release()
}

// pastFrom returns the position in h.past of the first step at or after seq.
func (h *Hub) pastFrom(seq uint64) int {
	return sort.Search(len(h.past), func(i int) bool { return h.past[i].seq >= seq })
}

// pastBetween returns the past steps in [from, to).
func (h *Hub) pastBetween(from, to uint64) []*step { return h.past[h.pastFrom(from):h.pastFrom(to)] }

func (s *step) keepOutcome(q *sharedQuery, o outcome) {
	if s.outcomes == nil {
		s.outcomes = map[*sharedQuery]outcome{}
	}
	s.outcomes[q] = o
}

func (s *step) keepVersion(v *sharedView, version *result.Version) {
	if s.versions == nil {
		s.versions = map[*sharedView]*result.Version{}
	}
	s.versions[v] = version
}

// replay brings work that was done at from up to the present. It calls visit
// for each later step that is held, and for the newest, with the changes since
// the step before. It reports whether it got through them all: visit may
// return false, and the history may not reach back far enough.
func (h *Hub) replay(from *step, visit func(s *step, changes []*store.Change) bool) bool {
	if from == h.now {
		return true
	}
	if from.seq < h.history.lostThrough {
		return false
	}
	for _, s := range append(slices.Clip(h.past[h.pastFrom(from.seq+1):]), h.now) {
		if !visit(s, h.history.between(from.seq, s.seq)) {
			return false
		}
		from = s
	}
	return true
}

// history holds the changes that came after the oldest past step.
type history struct {
	entries []historyEntry
	bytes   int
	// lostThrough is the last step whose changes are gone.
	lostThrough uint64
}

type historyEntry struct {
	seq     uint64
	changes []*store.Change
	bytes   int
}

// remember adds the newest step's changes to the history, if anyone lags behind it.
func (h *Hub) remember(changes []*store.Change) {
	if len(changes) > 0 && len(h.past) > 0 {
		entry := historyEntry{h.now.seq, changes, store.SizeOf(changes)}
		h.history.entries, h.history.bytes = append(h.history.entries, entry), h.history.bytes+entry.bytes
		h.trimHistory()
	}
}

func (h *Hub) trimHistory() {
	l := &h.history
	for len(l.entries) > 0 && (len(h.past) == 0 || l.entries[0].seq <= h.past[0].seq || l.bytes > h.HistoryBytes) {
		l.lostThrough, l.bytes = l.entries[0].seq, l.bytes-l.entries[0].bytes
		l.entries[0] = historyEntry{}
		l.entries = l.entries[1:]
	}
}

// between returns the changes of the steps in (after, through].
func (h *history) between(after, through uint64) (changes []*store.Change) {
	first := sort.Search(len(h.entries), func(i int) bool { return h.entries[i].seq > after })
	for _, entry := range h.entries[first:] {
		if entry.seq > through {
			break
		}
		changes = append(changes, entry.changes...)
	}
	return changes
}
