package live

import (
	"slices"
	"time"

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
	activity
	retention
	key         queryKey
	subscribers []*Subscription
	runs        []*run
	// outcome has been current from step since on. It is nil while unknown.
	outcome *outcome
	since   uint64
	watches []*query.Watch
	// alarm is the query's position in Hub.alarms, plus one.
	alarm int
	// last is the latest result if it was a value with no views, to tell if the next is equal.
	last *result.Version
}

// outcome is what a run returned: a fixed version, or a template over views.
type outcome struct {
	template result.Template
	views    []*sharedView
	// version is the fixed one, or else the template as last filled, at filledAt.
	version  *result.Version
	filledAt uint64
	wake     time.Time
}

// at returns nil if one of the views is not known at s.
func (o *outcome) at(s *step) *result.Version {
	switch {
	case len(o.views) == 0 || o.filledAt == s.seq:
		return o.version
	case o.template.IsHole():
		return o.views[0].at(s)
	}
	parts := make([]result.Node, len(o.views))
	for i, v := range o.views {
		version := v.at(s)
		if version == nil {
			return nil
		}
		parts[i] = version.Root
	}
	var last result.Node
	if o.version != nil {
		last = o.version.Root
	}
	if root := o.template.Fill(parts, last); root != last {
		o.version = result.NewVersion(root)
	}
	o.filledAt = s.seq
	return o.version
}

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
	return q.outcome != nil && q.since <= s.seq && !slices.ContainsFunc(q.outcome.views, changed)
}

func (h *Hub) query(key queryKey) *sharedQuery {
	q := h.queries[key]
	if q == nil {
		q = &sharedQuery{key: key}
		h.queries[key] = q
	}
	return q
}

// install makes o current, as it has been since step s.
func (h *Hub) install(q *sharedQuery, o *outcome, reads []*query.Read, s *step) {
	q.outcome, q.since, q.watches = o, s.seq, h.matcher.AddAll(reads, q)
	for _, v := range o.views {
		v.queries[q] = struct{}{}
	}
	h.setAlarm(q)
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
	h.matcher.Remove(q.watches...)
	q.outcome, q.watches = nil, nil
	for _, v := range o.views {
		delete(v.queries, q)
		h.releaseView(v)
	}
	q.markSubscribers()
	h.releaseQuery(q)
}

func (q *sharedQuery) markSubscribers() {
	for _, sub := range q.subscribers {
		sub.mark()
	}
}

// releaseQuery retains a query with no subscriber, or forgets it if it is unknown.
func (h *Hub) releaseQuery(q *sharedQuery) {
	if len(q.subscribers) > 0 {
		return
	}
	for _, r := range slices.Clone(q.runs) {
		h.endRun(r)
	}
	if q.outcome != nil {
		h.retain(q)
		return
	}
	h.retained.remove(q)
	if h.queries[q.key] == q {
		delete(h.queries, q.key)
	}
}
