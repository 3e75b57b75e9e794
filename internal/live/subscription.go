package live

import (
	"github.com/eddy/eddy/internal/result"
)

// Subscription is one watcher's interest in one query.
type Subscription struct {
	// Tag is what was passed to Add.
	Tag any

	watcher *Watcher
	caller  *Caller
	// query changes as runs show what the result depends on. It is nil with a refusal.
	query        *sharedQuery
	older, newer *Subscription // among query.subscribers
	refusal      *result.Version
	// from is the first step that may answer it.
	from uint64
	run  *run // that it waits for
	// found is its result at the watcher's target, and taken the last in a batch.
	found, taken   *result.Version
	takenPin       string
	bytes          int // its share of the watcher's
	dirty, removed bool
}

func (sub *Subscription) due(s *step) bool { return !sub.removed && sub.from <= s.seq }

func (sub *Subscription) pin() string {
	if sub.query == nil {
		return ""
	}
	return sub.query.pin
}

func (sub *Subscription) mark() {
	w := sub.watcher
	if !sub.dirty {
		sub.dirty, w.dirty = true, append(w.dirty, sub)
	}
	if w.waiting == 0 || w.hub.closed() || w.hub.lapse != nil {
		w.wake()
	}
}

func (sub *Subscription) moveTo(q *sharedQuery) {
	old, h := sub.query, sub.watcher.hub
	if old == q {
		return
	}
	if old != nil {
		sub.unlist()
	}
	if sub.query = q; q != nil {
		if sub.older, q.subscribers = q.subscribers, sub; sub.older != nil {
			sub.older.newer = sub
		}
		h.use(q)
	}
	if old != nil {
		h.leave(old)
	}
}

func (sub *Subscription) unlist() {
	if sub.older != nil {
		sub.older.newer = sub.newer
	}
	if sub.newer != nil {
		sub.newer.older = sub.older
	} else {
		sub.query.subscribers = sub.older
	}
	sub.older, sub.newer = nil, nil
}

// find sets found, or waits for a run at s.
func (sub *Subscription) find(s *step) {
	h, q := sub.watcher.hub, sub.query
	if q == nil {
		sub.found = sub.refusal
		return
	}
	if sub.found = q.at(s); sub.found != nil {
		return
	}
	// The result may be known as everyone's if it was personal, or the reverse.
	key := q.key()
	if key.caller = ""; q.caller == "" {
		key.caller = sub.caller.key
	}
	if other := h.queries.get(key); other.at(s) != nil {
		sub.found = other.at(s)
		sub.moveTo(other)
	} else if r := q.runs.at(s); r != nil {
		sub.await(r)
	} else {
		sub.await(h.startRun(q, s, sub.caller))
	}
}

func (sub *Subscription) await(r *run) {
	sub.run, r.waiters = r, append(r.waiters, sub)
	sub.watcher.waiting++
}

func (sub *Subscription) stopWaiting() {
	if sub.run != nil {
		sub.run = nil
		sub.watcher.waiting--
	}
}

// runEnded takes the version that r gave, which was filed under q.
func (sub *Subscription) runEnded(r *run, q *sharedQuery, version *result.Version) {
	if sub.run != r {
		return
	}
	sub.stopWaiting()
	w := sub.watcher
	switch key := sub.query.key(); {
	case w.target != r.step:
	case q.caller == "" || q.caller == sub.caller.key:
		sub.found = version
		sub.moveTo(q)
	default: // that result is someone else's, so this subscriber runs as itself
		key.caller = sub.caller.key
		sub.moveTo(w.hub.query(key))
	}
	if w.waiting == 0 {
		if w.gather(); w.ready {
			w.wake()
		}
	}
}
