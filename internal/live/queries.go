package live

import (
	"slices"

	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

// queryKey is all that a run's result can depend on, besides its step.
type queryKey struct {
	function *Function
	args     value.JSON
	pin      string
	// caller is empty where the result is the same for everyone.
	caller string
}

// sharedQuery is one function call, for all its subscribers.
type sharedQuery struct {
	queryKey
	retention
	activity *activity
	// users counts the subscribers, and the followers at rest.
	users int
	// subscribers and runs each begin a list, whose newest comes first.
	subscribers *Subscription
	runs        *run
	// outcome has been current from step since on. It is nil while unknown.
	outcome outcome
	since   uint64
	watches []query.Watch
	// alarm is the query's position in Hub.alarms, plus one.
	alarm int
	// last is the latest result if it was a value with no views, to tell if the next is equal.
	last *result.Version
}

func (q *sharedQuery) key() queryKey { return q.queryKey }

// at returns the result at s, or nil if a run is needed. The nil query knows nothing.
func (q *sharedQuery) at(s *step) *result.Version {
	if q == nil {
		return nil
	}
	if q.outcome != nil && s.seq >= q.since {
		return q.outcome.at(s)
	}
	if o := s.outcomes[q]; o != nil {
		return o.at(s)
	}
	return nil
}

// steadySince reports whether the result has been the same at every step from s on.
// Being the same at s and now is not enough, since a watcher may stop in between.
func (q *sharedQuery) steadySince(s *step) bool {
	changed := func(v *sharedView) bool { return v.since > s.seq }
	return q.outcome != nil && q.since <= s.seq && !slices.ContainsFunc(viewsOf(q.outcome), changed)
}

func (h *Hub) query(key queryKey) *sharedQuery {
	q := h.queries.get(key)
	if q == nil {
		q = &sharedQuery{queryKey: key}
		h.queries.add(q)
		h.census.count(q, +1, 0)
	}
	return q
}

// install makes o current, as it has been since step s.
func (h *Hub) install(q *sharedQuery, o outcome, out *Output, s *step) {
	q.outcome, q.since, q.watches = o, s.seq, h.matcher.AddAll(out.Reads, q)
	for _, v := range viewsOf(o) {
		v.queries.add(q)
	}
	h.setAlarm(q, out.Wake)
}

// invalidate makes q unknown from the newest step on.
func (h *Hub) invalidate(q *sharedQuery) {
	o := q.outcome
	if o == nil {
		return
	}
	for _, held := range h.pastBetween(q.since, h.now.seq) {
		held.keepOutcome(q, o)
	}
	h.clearAlarm(q)
	h.matcher.RemoveAll(q.watches)
	q.outcome, q.watches = nil, nil
	for _, v := range viewsOf(o) {
		v.queries.remove(q)
		h.releaseView(v)
	}
	q.markSubscribers()
	h.releaseQuery(q)
}

func (q *sharedQuery) markSubscribers() {
	for sub := q.subscribers; sub != nil; sub = sub.older {
		sub.mark()
	}
}

// use adds a user to q, and leave takes one away.
func (h *Hub) use(q *sharedQuery) {
	q.users++
	h.census.count(q, 0, +1)
	h.retained.remove(q)
}

func (h *Hub) leave(q *sharedQuery) {
	q.users--
	h.census.count(q, 0, -1)
	h.releaseQuery(q)
}

// releaseQuery retains a query with no user, or forgets it if it is unknown.
func (h *Hub) releaseQuery(q *sharedQuery) {
	if q.users > 0 {
		return
	}
	h.endRuns(q)
	if q.outcome != nil {
		h.retain(q)
		return
	}
	h.retained.remove(q)
	h.activities.forget(q.activity)
	if h.queries.remove(q) {
		h.census.count(q, -1, 0)
	}
}
