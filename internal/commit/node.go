package commit

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/replica"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/work"
)

// A node offers its group to the log as the entry that follows its own state. If
// another node came first, it follows, and runs again only the mutations which that
// has upset; see rebase.go. It then waits for a turn, in which nobody else appends,
// so that it cannot lose for ever. A mutation too slow for a turn makes a claim; see claim.go.

const (
	// pollTime is the most that a missed hint costs.
	pollTime = 250 * time.Millisecond
	// turnTime is how long a turn waits for the mutations that it has upset.
	turnTime = 5 * time.Millisecond
	// unfitTime is the wait before loading again, which reads all the rows.
	unfitTime = 30 * time.Second
	// closeTime is how long Close gives what is pending.
	closeTime = 5 * time.Second
)

// NodeConfig is what a Node works with. Its functions must not call the committer.
type NodeConfig struct {
	Logger *slog.Logger
	// Lapsed is called when the node can no longer vouch for its state, and with nil when it can again.
	Lapsed func(error)
	// Learn is shown each step's changes. If it returns true, they are such that every
	// mutation under way has to run again, whatever it has read.
	Learn func([]*store.Change) bool
}

// Node is a committer's share of a log that several nodes write.
type Node struct {
	NodeConfig
	// Replica must be caught up when the committer starts, which then owns it.
	Replica *replica.Replica

	c    *Committer
	bell work.Bell
	hint atomic.Pointer[replica.Hint]

	// These are the loop's own.
	ctx context.Context
	// sent is the group of the entry in doubt.
	sent group
	// crowded says that other nodes have been writing at the same time.
	crowded bool
	// turnVersion is rebased as of the last turn.
	turnVersion uint64
	// losers are the jobs that the last steps have upset.
	losers   []*job
	failures int

	// The rest is guarded by the committer's lock.
	standing
	claims claims
	// asked counts the exchanges that have begun, and answered is the last to have met the log's end.
	asked, answered uint64
	// rebased is the version that other nodes made last, and overturned the last that upset everything.
	rebased, overturned uint64
}

// nodeJob is what a job needs only on a node.
type nodeJob struct {
	// submitted is Node.asked when the job came. Only a later exchange shows all that
	// was committed before it, and so lets an outcome with no writes be told.
	submitted uint64
	// began is the version at which the last run did.
	began uint64
	took  time.Duration
	// losses counts the runs that other nodes have upset.
	losses                 int
	upset, queued, claimed bool
}

// NewNode returns a node that lacks only its Replica.
func NewNode(config NodeConfig) *Node { return &Node{NodeConfig: config, bell: work.NewBell()} }

// Hint says that the log has grown. It never blocks.
func (n *Node) Hint(hint replica.Hint) {
	n.hint.Store(&hint)
	n.bell.Ring()
}

func (n *Node) init(c *Committer) {
	n.c, c.arrived = c, n.bell
	n.claims = claims{c: c, node: replica.NewMark(), foreign: map[int64]*foreignClaims{}}
	n.watch()
}

func (n *Node) run() {
	c := n.c
	ctx, cancel := context.WithCancel(context.Background())
	n.ctx = ctx
	go func() {
		<-c.ctx.Done()
		n.claims.close()
		select {
		case <-c.stopped:
		case <-n.nextLapse():
		case <-time.After(closeTime):
		}
		cancel()
	}()
	c.loop(n.round)
	n.poll.Stop()
	n.watchdog.Stop()
	n.Replica.Close()
}

var (
	errClosedInDoubt = eddytype.Errorf(eddytype.CodeUnavailable, "the node stopped before Postgres had answered, so the mutation may or may not have taken effect")
	errUndecided     = eddytype.Errorf(eddytype.CodeUnavailable, "the node was cut off for too long to tell whether the mutation took effect")
)

func (n *Node) round() {
	c := n.c
	err := n.exchange()
	n.Replica.Yield()
	switch {
	case err == nil:
		n.failures = 0
	case c.Store.Err() != nil:
		c.fail(err)
		n.note(err, true)
		<-c.ctx.Done()
	case n.ctx.Err() != nil:
		c.stop(errClosedInDoubt)
	default:
		n.stumble(err)
	}
}

// stumble waits before the next try. The first comes at once, on a new connection.
func (n *Node) stumble(err error) {
	wait := min(time.Duration(n.failures)*50*time.Millisecond, 2*pollTime)
	if n.failures++; errors.Is(err, replica.ErrUnfit) {
		wait = unfitTime
	}
	n.note(err, errors.Is(err, replica.ErrUnfit) || errors.Is(err, replica.ErrDiverged))
	select {
	case <-time.After(wait):
	case <-n.ctx.Done():
	}
	n.bell.Ring()
}

// exchange follows the log and appends to it, as far as there is need to.
func (n *Node) exchange() error {
	c, start := n.c, time.Now()
	var hinted int64
	n.losers = nil
	if hint := n.hint.Swap(nil); hint != nil {
		hinted = hint.TS
		n.Replica.Take(*hint, n.moved)
	}
	n.tell()
	c.mu.Lock()
	writing := n.claims.due() || c.nextGroup().writers > 0
	behind := hinted > c.durable.TS || n.Replica.InDoubt() || n.lapsed != nil || n.failures > 0
	idle := len(c.pending) == 0 && (c.ctx.Err() != nil || !writing && !behind && start.Sub(n.confirmed) < pollTime)
	n.asked++
	c.mu.Unlock()
	if idle {
		return nil
	}
	following := !writing || behind || n.crowded
	if following {
		// The last error may have been a turn that was too short to send the entry in.
		if err := n.follow(writing && n.failures == 0); err != nil {
			return err
		}
		if n.failures == 0 { // a node whose appends fail is of no use, however current
			n.confirm(start)
		}
	}
	if writing || n.Replica.InDoubt() {
		if err := n.append(); err != nil {
			return err
		}
	}
	if n.Replica.InDoubt() {
		n.crowded = true
		n.bell.Ring()
	}
	if following || !n.Replica.InDoubt() {
		n.confirm(start)
		n.tell()
	}
	return nil
}

func (n *Node) follow(turn bool) error {
	if err := n.Replica.Follow(n.ctx, turn, n.moved); err != nil || !turn {
		return err
	}
	n.crowded = n.rebased != n.turnVersion
	n.turnVersion = n.rebased
	n.awaitLosers()
	return nil
}

// tell settles the outcomes that wrote nothing, and have nothing more to wait for.
func (n *Node) tell() {
	c := n.c
	c.mu.Lock()
	told := 0
	for !n.Replica.InDoubt() && n.lapsed == nil && told < len(c.pending) && !c.pending[told].outcome.Wrote && c.pending[told].submitted < n.answered {
		told++
	}
	g := group{jobs: c.pending[:told]}
	c.mu.Unlock()
	if told > 0 {
		c.settle(g, nil, nil)
	}
}

// awaitLosers gives the upset jobs time to run again and join the turn's group.
func (n *Node) awaitLosers() {
	if len(n.losers) == 0 {
		return
	}
	limit := time.NewTimer(turnTime)
	defer limit.Stop()
	defer n.bell.Ring() // a hint may have rung it
	for {
		n.c.mu.Lock()
		n.losers = slices.DeleteFunc(n.losers, func(j *job) bool { return !j.queued })
		n.c.mu.Unlock()
		if len(n.losers) == 0 {
			return
		}
		select {
		case <-n.bell:
		case <-limit.C:
			return
		}
	}
}

// append offers the log the entry in doubt, or else one of the next group and the claims.
func (n *Node) append() error {
	if n.Replica.InDoubt() {
		return n.Replica.Resend(n.ctx, n.moved)
	}
	c := n.c
	c.mu.Lock()
	g, claims := c.nextGroup(), n.claims.offer()
	if g.writers == 0 {
		g.ts = c.Now()
	}
	c.mu.Unlock()
	if g.writers == 0 && claims == nil {
		return nil
	}
	n.sent = g
	return n.Replica.Append(n.ctx, g.ts, g.changes(), claims, n.moved)
}

func (n *Node) moved(step replica.Step) {
	sent := n.sent
	if n.sent = (group{}); step.Origin != replica.Own {
		n.rebase(step, sent)
		return
	}
	n.c.mu.Lock()
	n.claims.taken()
	n.Learn(step.Changes) // this node's own commits bind it to nothing new
	n.c.mu.Unlock()
	n.c.settle(sent, step.Snapshot, step.Changes)
}
