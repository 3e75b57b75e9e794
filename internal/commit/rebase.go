package commit

import (
	"errors"
	"slices"

	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/replica"
	"github.com/eddy/eddy/internal/store"
)

var errLoading = errors.New("the node cannot follow the log from where it stood, and loads all the rows")

// rebase puts other nodes' commits before all that is pending here, and publishes them.
func (n *Node) rebase(step replica.Step, sent group) {
	c := n.c
	if step.Origin == replica.Loaded {
		n.note(errLoading, true)
	}
	c.mu.Lock()
	c.moveTo(step.Snapshot)
	c.tip = step.Snapshot.TS
	c.advance(c.tip)
	for _, text := range step.Claims {
		n.claims.honour(text)
	}
	if step.Undecided {
		for _, j := range sent.jobs {
			j.upset, j.sequence.err = true, errUndecided
		}
	}
	overturned := n.Learn(step.Changes)
	for _, j := range c.pending {
		j.upset = j.upset || overturned
	}
	c.record(n.sift(step))
	if n.rebased = c.version; overturned {
		n.overturned = c.version
	}
	c.mu.Unlock()
	c.Publish(step.Snapshot, store.Collapse(step.Changes), func() {})
}

// sift keeps the pending jobs whose reads still stand, with new timestamps, and sends
// the rest back to run again. It returns all that is no longer as a run may have read it.
func (n *Node) sift(step replica.Step) (changed []*store.Change) {
	c := n.c
	var reads query.Matcher
	for _, j := range c.pending {
		reads.AddAll(j.reads, j)
	}
	change := func(changes ...*store.Change) {
		changed = append(changed, changes...)
		for _, change := range changes {
			reads.Match(change, func(w *query.Watch) { w.Owner.(*job).upset = true })
			c.reserved.Match(change, func(w *query.Watch) { w.Owner.(*Tx).lost = true })
		}
	}
	change(step.Changes...)
	var kept []*job
	// A sequence keeps its order, so all its later jobs go back with one that does.
	losers := map[*Sequence][]*job{}
	for _, j := range c.pending {
		if j.upset || losers[j.sequence] != nil || step.Claims != nil && n.claims.forbid(j) {
			change(j.changes...)
			c.lose(j)
			n.claims.lost(j)
			j.upset, j.queued, losers[j.sequence], n.losers = false, true, append(losers[j.sequence], j), append(n.losers, j)
			continue
		}
		if stamped := c.stamp(j); stamped != nil {
			change(stamped)
		}
		kept = append(kept, j)
	}
	c.setPending(kept)
	for s, jobs := range losers {
		s.queue = slices.Concat(jobs, s.queue)
		// Only a job that can run may claim, or two nodes could wait for each other.
		n.claims.drop(s.queue[1:]...)
		if s.err != nil {
			n.claims.drop(s.queue[0])
		}
		if s.parked != nil {
			s.parked, s.busy = nil, false
		}
		s.start()
	}
	return changed
}
