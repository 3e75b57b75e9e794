// Package commit makes mutations serializable and durable.
//
// Mutations run in parallel, each on the newest state, writes that are not yet
// durable included. One that read something that a newer commit changed runs
// again; see contend.go. The rest join a group: whatever arrived during the last
// fsync. No outcome, not even an error, is told before its group is durable.
package commit

import (
	"container/list"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/work"
)

// Commit is the writes of one mutation, with one change for each row.
type Commit struct {
	// TS is in Unix microseconds, and rises strictly from commit to commit.
	TS      int64
	Changes []*store.Change
}

// Log orders commits among several nodes.
type Log interface {
	// Append adds group, which may be empty, if the log ends at after. If the log
	// has gone on, it adds nothing and returns the commits that came after. An
	// error means that the outcome is unknown, and stops all writes.
	Append(after int64, group []Commit) (foreign []Commit, err error)
}

// Config is what a Committer works with.
type Config struct {
	Store *store.Store
	// Log is nil if the store is the only copy.
	Log  Log
	Pool *work.Pool
	// Publish is called for each durable group, in order, with its net changes
	// and the snapshot that holds them. It must call deliver, which tells the
	// group's outcomes, before it lets anyone see the changes.
	Publish func(snapshot *store.Snapshot, changes []*store.Change, deliver func())
	// Timeout bounds one run of a mutation, which then fails with TimeoutErr.
	Timeout    time.Duration
	TimeoutErr error
}

// Observation is one durable group.
type Observation struct {
	Mutations, Rows int
	// Duration is how long it took to make the group durable.
	Duration time.Duration
}

// ErrClosed is the outcome of a mutation that came too late to run.
var ErrClosed = eddytype.Errorf(eddytype.CodeUnavailable, "the database is closed")

// maxHistoryBytes bounds the commits kept for slow mutations to be checked
// against. One that is slower still counts as having lost.
const maxHistoryBytes = 64 << 20

// Committer orders all writes to a store. Goroutines may share it.
type Committer struct {
	Config
	// Observer, if set, is called after each group that wrote.
	Observer atomic.Pointer[func(Observation)]

	clock   atomic.Int64
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stopped chan struct{}

	mu      sync.Mutex
	arrived sync.Cond
	err     error // why no more mutations are taken
	durable *store.Snapshot
	// pending are the outcomes that wait for their group, in order.
	pending []*job
	// overlay holds the writes of pending[:overlaid]. It catches up on demand,
	// so mutations that read nothing never pay for it.
	overlay  store.Overlay
	overlaid int
	// tip is the newest commit's timestamp, durable or not.
	tip int64
	// epoch rises when pending writes are dropped, which voids all that read them.
	epoch int

	// history holds every commit after historyFrom that a reader may need.
	history      []Commit
	historyFrom  int64
	historyBytes int
	readers      list.List // of the *Tx that will check history, oldest first

	reserved query.Matcher
	tickets  uint64
}

// New starts a committer on the state in first, and holds that snapshot.
func New(config Config, first *store.Snapshot) *Committer {
	c := &Committer{Config: config, stopped: make(chan struct{}), durable: first.Hold(), tip: first.TS, historyFrom: first.TS}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.arrived.L = &c.mu
	c.clock.Store(first.TS)
	go c.loop()
	return c
}

// Now returns the time in Unix microseconds, but always above every reading and
// commit before it, even from before a restart.
func (c *Committer) Now() int64 { return c.advance(time.Now().UnixMicro()) }

func (c *Committer) advance(to int64) int64 {
	for {
		last := c.clock.Load()
		if next := max(to, last+1); c.clock.CompareAndSwap(last, next) {
			return next
		}
	}
}

// Err returns why mutations are refused, or nil.
func (c *Committer) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		return c.Store.Err()
	}
	return c.err
}

// Close makes what was accepted durable, and fails every other mutation.
func (c *Committer) Close() {
	c.mu.Lock()
	if c.err == nil {
		c.err = ErrClosed
	}
	c.cancel(ErrClosed)
	c.arrived.Signal()
	c.mu.Unlock()
	<-c.stopped
}

func (c *Committer) loop() {
	defer close(c.stopped)
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.pending) > 0 || c.ctx.Err() == nil {
		if len(c.pending) == 0 {
			c.arrived.Wait()
			continue
		}
		// Mutations that can run right now get to join the group. With few cores
		// they would otherwise sit out its fsync, each to need one of its own.
		c.mu.Unlock()
		runtime.Gosched()
		c.mu.Lock()
		group := nextGroup(c.pending)
		c.mu.Unlock()
		c.write(group)
		c.mu.Lock()
	}
	c.durable.Release()
	c.durable = nil
}

// maxGroupBytes keeps a group's batch far below the 4 GiB that Pebble can take.
const maxGroupBytes = 64 << 20

func nextGroup(pending []*job) []*job {
	size := 0
	for i, j := range pending {
		if size += store.SizeOf(j.changes); size > maxGroupBytes && i > 0 {
			return pending[:i]
		}
	}
	return pending
}

// write makes a group durable and publishes it. Only it replaces c.durable.
func (c *Committer) write(group []*job) {
	var commits []Commit
	for _, j := range group {
		if j.outcome.Wrote {
			commits = append(commits, Commit{j.outcome.TS, j.changes})
		}
	}
	start := time.Now()
	var foreign []Commit
	var err error
	if c.Log != nil {
		if foreign, err = c.Log.Append(c.durable.TS, commits); len(foreign) > 0 {
			commits, group = foreign, nil
		}
	}
	snapshot, changes := c.durable, netChanges(commits)
	if err == nil && len(commits) > 0 {
		snapshot, err = c.Store.Apply(changes, commits[len(commits)-1].TS)
	}
	if err != nil {
		c.fail(err)
		return
	}
	if observe := c.Observer.Load(); observe != nil && len(commits) > 0 {
		(*observe)(Observation{len(commits), len(changes), time.Since(start)})
	}

	c.mu.Lock()
	if snapshot != c.durable {
		c.durable.Release()
		c.durable = snapshot
	}
	c.pending, c.overlay, c.overlaid = slices.Clone(c.pending[len(group):]), store.Overlay{}, 0
	if len(foreign) > 0 {
		c.fallBehind()
	}
	c.mu.Unlock()

	deliver := func() {
		for _, j := range group {
			j.Done(j.outcome)
		}
	}
	if len(commits) == 0 {
		deliver()
	} else {
		c.Publish(snapshot, changes, deliver)
	}
}

func netChanges(commits []Commit) []*store.Change {
	if len(commits) == 1 {
		return commits[0].Changes
	}
	var changes []*store.Change
	for _, commit := range commits {
		changes = append(changes, commit.Changes...)
	}
	return store.Collapse(changes)
}

// fallBehind follows another node's commits. All that is pending was based on a
// state that will never be, so it goes back to its sequences to run again.
func (c *Committer) fallBehind() {
	c.epoch++
	c.tip = c.durable.TS
	c.advance(c.tip)
	c.history, c.historyFrom, c.historyBytes = nil, c.tip, 0
	for _, j := range slices.Backward(c.pending) {
		j.sequence.queue = slices.Insert(j.sequence.queue, 0, j)
		j.sequence.start()
	}
	c.pending = nil
}

// fail stops all writes. It drops every pending outcome, since any of them may
// have read the writes that were lost.
func (c *Committer) fail(cause error) {
	c.mu.Lock()
	refusal := eddytype.Errorf(eddytype.CodeUnavailable, "storage has failed, and takes no writes until the server restarts")
	err := fmt.Errorf("%w: %w", refusal, cause)
	dropped := c.pending
	c.err, c.pending, c.overlay, c.overlaid = err, nil, store.Overlay{}, 0
	c.mu.Unlock()
	for _, j := range dropped {
		j.Done(Outcome{Err: err})
	}
}

// newest returns the overlay of all pending writes.
func (c *Committer) newest() store.Overlay {
	for ; c.overlaid < len(c.pending); c.overlaid++ {
		for _, change := range c.pending[c.overlaid].changes {
			c.overlay = c.overlay.With(change)
		}
	}
	return c.overlay
}

// record adds the newest commit to the history, and drops what nobody needs.
func (c *Committer) record(commit Commit) {
	c.tip = commit.TS
	oldest := c.readers.Front()
	if oldest == nil {
		c.history, c.historyFrom, c.historyBytes = nil, c.tip, 0
		return
	}
	c.history, c.historyBytes = append(c.history, commit), c.historyBytes+store.SizeOf(commit.Changes)
	for len(c.history) > 0 && (c.history[0].TS <= oldest.Value.(*Tx).ts || c.historyBytes > maxHistoryBytes) {
		c.historyFrom, c.historyBytes = c.history[0].TS, c.historyBytes-store.SizeOf(c.history[0].Changes)
		c.history[0] = Commit{}
		c.history = c.history[1:]
	}
}
