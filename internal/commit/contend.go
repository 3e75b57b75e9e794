package commit

import (
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
)

// A mutation's first run is optimistic: its reads are checked when it ends. One
// that loses takes a ticket, and its later runs reserve what they read. A write
// to a reserved key waits unless its own ticket is older, in which case it goes
// ahead and the reserving run loses. So the oldest ticket always finishes, and
// a waiting job, which reserves nothing, holds up nobody.

// admit begins a run of j, or returns nil and leaves j to wait for an older run
// that reserves what j wrote last time.
func (c *Committer) admit(j *job) *run {
	if j.ticket > 0 {
		var older *Tx
		if older, j.contested = c.olderReservation(j.changes, j.ticket); older != nil {
			j.sequence.parked = j
			older.enqueue([]*job{j})
			return nil
		}
	}
	j.began = c.version
	tx := &Tx{c: c, ticket: j.ticket, ts: c.tip, version: c.version, snapshots: []*store.Snapshot{c.durable.Hold()}}
	// Reserving the last run's reads at once keeps rivals for a hot row in line.
	for _, read := range j.reads {
		tx.reserve(read)
	}
	return &run{job: j, tx: tx}
}

func (tx *Tx) reserve(read *query.Read) {
	if tx.ticket == 0 || tx.ended {
		return
	}
	if tx.reservations == nil {
		tx.reservations = map[*query.Read]*query.Watch{}
	}
	tx.reservations[read] = tx.c.reserved.Add(*read, tx)
}

// precedes reports whether a reserving run goes before ticket. All go before ticket 0.
func (tx *Tx) precedes(ticket uint64) bool { return ticket == 0 || tx.ticket < ticket }

// olderReservation returns a run that reserves a key of the changes and goes
// before ticket, with that change.
func (c *Committer) olderReservation(changes []*store.Change, ticket uint64) (older *Tx, contested *store.Change) {
	for _, change := range changes {
		c.reserved.Match(change, func(w *query.Watch) {
			if tx := w.Owner.(*Tx); tx.precedes(ticket) {
				older = tx
			}
		})
		if older != nil {
			return older, change
		}
	}
	return nil, nil
}

// enqueue has jobs that contest one row wait for tx.
func (tx *Tx) enqueue(jobs []*job) {
	if tx.waiters == nil {
		tx.waiters = map[string][]*job{}
	}
	key := jobs[0].contested.Key()
	if ahead := tx.waiters[key]; ahead != nil {
		jobs = append(ahead, jobs...)
	}
	tx.waiters[key] = jobs
}

// loses reports whether j's changes cannot commit. If they can, the younger runs
// that reserved their keys lose instead.
func (c *Committer) loses(j *job, tx *Tx) bool {
	older, _ := c.olderReservation(j.changes, tx.ticket)
	if older != nil || c.Node != nil && c.Node.overturned > j.began || tx.lost && len(tx.reads) > 0 || tx.reader != nil && c.overtaken(tx) {
		return true
	}
	if tx.ticket > 0 {
		for _, change := range j.changes {
			c.reserved.Match(change, func(w *query.Watch) { w.Owner.(*Tx).lost = true })
		}
	}
	return false
}

// overtaken reports whether a commit since tx's state touched its reads.
func (c *Committer) overtaken(tx *Tx) (touched bool) {
	missed := int(c.version - tx.version)
	if missed == 0 || missed > len(c.history) {
		return missed > 0
	}
	var reads query.Matcher
	reads.AddAll(tx.reads, nil)
	for i := len(c.history) - missed; i < len(c.history) && !touched; i++ {
		for _, change := range c.history[i] {
			reads.Match(change, func(*query.Watch) { touched = true })
		}
	}
	return touched
}

// lose has j run again with a ticket. Tickets are times, so nodes agree on the older.
func (c *Committer) lose(j *job) {
	if j.ticket == 0 {
		j.ticket = uint64(c.Now())
	}
}

// end frees what a run held, and lets those that waited for it go on.
func (c *Committer) end(tx *Tx) {
	tx.ended = true
	if tx.reader != nil {
		c.readers.Remove(tx.reader)
	}
	for _, w := range tx.reservations {
		c.reserved.Remove(w)
	}
	tx.reservations = nil
	for _, queue := range tx.waiters {
		for len(queue) > 0 {
			c.resume(queue[0])
			if queue = queue[1:]; len(queue) == 0 || queue[0].sequence.parked != queue[0] {
				continue
			}
			// The rest of a hot row's queue moves behind its next holder in one go. Not
			// so behind a claim, whose owner may be waiting for one of them.
			if holder, _ := c.olderReservation([]*store.Change{queue[0].contested}, 0); holder != nil && !holder.foreign {
				holder.enqueue(queue)
				break
			}
		}
	}
	tx.waiters = nil
}

func (c *Committer) resume(j *job) {
	if j.sequence.parked != j { // it has stopped waiting since
		return
	}
	var next *run
	if j.sequence.parked = nil; c.err == nil {
		if next = c.admit(j); next == nil {
			return
		}
	}
	c.Pool.Go(func() { j.sequence.serve(next) })
}
