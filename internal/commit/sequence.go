package commit

import (
	"cmp"
	"context"
	"time"

	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
)

// Mutation is work for a Sequence.
type Mutation struct {
	// Run may be called more than once. An error rolls its writes back.
	Run func(*Tx) (any, error)
	// Done is called once, and must not block.
	Done func(Outcome)
}

// Outcome is what came of a mutation's last run.
type Outcome struct {
	Value any
	Err   error
	Wrote bool
	// TS is the commit's timestamp, or with no writes that of the state read.
	TS int64
}

// Sequence runs mutations in order. Each starts once the one before it has its
// place in a group, so a whole sequence can share one fsync. Goroutines may
// share it, and it needs no closing.
type Sequence struct {
	c *Committer
	// Guarded by the committer's lock.
	queue []*job
	// busy is set while a goroutine serves the queue, or its head waits its turn.
	busy bool
	// parked is that head.
	parked *job
	// err, if set, is the outcome of all its jobs from now on.
	err error
}

// job is a mutation on its way.
type job struct {
	Mutation
	sequence *Sequence
	// changes and reads are those of the last run.
	changes []*store.Change
	reads   []*query.Read
	ticket  uint64
	// contested is the change for which it waits.
	contested *store.Change
	outcome   Outcome
	onCommit  func(ts int64) *store.Change
	nodeJob
}

// NewSequence returns an empty sequence.
func (c *Committer) NewSequence() *Sequence { return &Sequence{c: c} }

// Submit adds m to the sequence and returns at once.
func (s *Sequence) Submit(m Mutation) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	j := &job{Mutation: m, sequence: s}
	if s.c.Node != nil {
		j.submitted = s.c.Node.asked
	}
	s.queue = append(s.queue, j)
	s.start()
}

func (s *Sequence) start() {
	if !s.busy {
		s.busy = true
		s.c.Pool.Go(func() { s.serve(nil) })
	}
}

// serve runs the queue's jobs until one has to wait, beginning with the run
// next if that is not nil.
func (s *Sequence) serve(next *run) {
	c := s.c
	for {
		if next == nil {
			if next = s.take(); next == nil {
				return
			}
		}
		r := next
		r.execute()
		c.mu.Lock()
		timedOut := r.tx.ended
		if !timedOut {
			c.conclude(r)
		}
		c.mu.Unlock()
		if next = nil; timedOut {
			return // another goroutine has taken over
		}
	}
}

// take begins a run of the next job, or returns nil if there is none for now.
func (s *Sequence) take() *run {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	for cmp.Or(s.err, c.err) != nil && len(s.queue) > 0 {
		j, err := s.pop(), cmp.Or(s.err, c.err)
		c.mu.Unlock()
		j.Done(Outcome{Err: err})
		c.mu.Lock()
	}
	if len(s.queue) == 0 {
		s.busy = false
		return nil
	}
	return c.admit(s.queue[0])
}

func (s *Sequence) pop() *job {
	j := s.queue[0]
	s.queue[0], j.queued = nil, false
	if s.queue = s.queue[1:]; len(s.queue) == 0 {
		s.queue = nil
	}
	return j
}

// run is one call of a job's Run.
type run struct {
	job     *job
	tx      *Tx
	outcome Outcome
	// These are set once Run has returned.
	changes  []*store.Change
	reads    []*query.Read
	onCommit func(ts int64) *store.Change
	took     time.Duration
}

func (r *run) execute() {
	c, tx, start := r.tx.c, r.tx, time.Now()
	ctx, cancel := context.WithCancelCause(c.ctx)
	tx.Context = ctx
	timer := time.AfterFunc(c.Timeout, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		// A goroutine cannot be stopped, so the sequence goes on without it.
		if !tx.ended {
			c.conclude(&run{job: r.job, tx: tx, outcome: Outcome{Err: c.TimeoutErr}})
			c.Pool.Go(func() { r.job.sequence.serve(nil) })
		}
		cancel(c.TimeoutErr)
	})
	defer tx.releaseSnapshots()
	if r.outcome.Value, r.outcome.Err = r.job.Run(tx); r.outcome.Err == nil {
		r.changes = store.Collapse(tx.writes)
	}
	r.reads, r.onCommit, r.took = tx.reads, tx.OnCommit, time.Since(start)
	timer.Stop()
	cancel(nil)
}

// conclude ends a run, and gives its job a place in the next group unless it
// has to run again.
func (c *Committer) conclude(r *run) {
	j, tx := r.job, r.tx
	defer c.end(tx)
	if c.err != nil || j.sequence.queue[0] != j { // an earlier job has come back
		return
	}
	j.changes, j.reads, j.onCommit, j.took = r.changes, r.reads, r.onCommit, r.took
	// With no writes, a run only read one consistent state, and cannot have lost.
	// On a node, though, that state may be one that will never be.
	if (len(j.changes) > 0 || c.Node != nil && len(j.reads) > 0) && c.loses(j, tx) {
		if c.lose(j); c.Node != nil && c.Node.rebased > j.began {
			c.Node.claims.lost(j)
		}
		return
	}
	j.outcome = r.outcome
	if j.outcome.TS, j.outcome.Wrote = tx.ts, len(j.changes) > 0; j.outcome.Wrote || c.Node != nil {
		c.stamp(j)
	}
	if j.outcome.Wrote {
		c.record(j.changes)
	}
	c.pending = append(c.pending, j.sequence.pop())
	c.arrived.Ring()
}

// stamp places j after all other commits. It returns the change that holds its timestamp, if any.
func (c *Committer) stamp(j *job) *store.Change {
	if j.outcome.Wrote {
		c.tip = c.Now()
	}
	if j.outcome.TS = c.tip; !j.outcome.Wrote || j.onCommit == nil {
		return nil
	}
	return j.onCommit(c.tip)
}
