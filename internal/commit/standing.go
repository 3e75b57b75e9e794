package commit

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/eddy/eddy/eddytype"
)

// lapseTime is how long a node vouches for its state with no word from the log.
const lapseTime = 5 * time.Second

// ErrLapsed is what callers are told by a node that cannot vouch for its state.
var ErrLapsed = eddytype.Errorf(eddytype.CodeUnavailable, "this node is out of step with Postgres; try again shortly, or try another node")

var errSilent = errors.New("no answer has come")

// standing is whether a node is known to be current.
type standing struct {
	// confirmed is when it last was.
	confirmed      time.Time
	poll, watchdog *time.Timer
	// lapsed is nil or ErrLapsed, and lapsing is closed while it is not nil.
	lapsed  error
	lapsing chan struct{}
	// trouble is the last error since then, and logged is when one was last logged.
	trouble error
	logged  time.Time
}

func (n *Node) watch() {
	n.confirmed, n.lapsing = time.Now(), make(chan struct{})
	n.poll = time.AfterFunc(pollTime, n.bell.Ring)
	n.watchdog = time.AfterFunc(lapseTime, func() {
		n.c.mu.Lock()
		defer n.c.mu.Unlock()
		if time.Since(n.confirmed) >= lapseTime {
			n.lapseLocked()
		}
	})
}

// confirm notes that the exchange which began at start has met the log's end.
func (n *Node) confirm(start time.Time) {
	n.c.mu.Lock()
	defer n.c.mu.Unlock()
	n.answered, n.confirmed, n.trouble, n.logged = n.asked, start, nil, time.Time{}
	n.poll.Reset(pollTime)
	n.watchdog.Reset(lapseTime)
	if n.lapsed != nil {
		n.Logger.Info("this node is in step with Postgres again")
		n.lapsed, n.lapsing = nil, make(chan struct{})
		n.Lapsed(nil)
	}
}

// note keeps the cause of a failed exchange. With grave set, the node lapses at once.
func (n *Node) note(cause error, grave bool) {
	n.c.mu.Lock()
	defer n.c.mu.Unlock()
	if n.trouble = cause; grave || n.lapsed != nil {
		n.lapseLocked()
	}
}

func (n *Node) lapseLocked() {
	if time.Since(n.logged) > 10*time.Second {
		n.logged = time.Now()
		n.Logger.Error("this node is out of step with Postgres, and serves nobody until it has caught up", "error", cmp.Or(n.trouble, errSilent))
	}
	if n.lapsed == nil {
		n.lapsed = ErrLapsed
		close(n.lapsing)
		n.Lapsed(n.lapsed)
	}
}

// nextLapse returns a channel that is closed if the node has lapsed, or once it next does.
func (n *Node) nextLapse() <-chan struct{} {
	n.c.mu.Lock()
	defer n.c.mu.Unlock()
	return n.lapsing
}

// Lapse returns ErrLapsed while the committer cannot vouch for its state. What is
// submitted meanwhile waits.
func (c *Committer) Lapse() error {
	if c.Node == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Node.lapsed
}

// Barrier returns a mutation that does nothing, and so is done once all that any node
// had committed before it is published.
func Barrier(done func(Outcome)) Mutation {
	return Mutation{Run: func(*Tx) (any, error) { return nil, nil }, Done: done}
}

// CatchUp returns once all that any node had committed before the call is published.
func (c *Committer) CatchUp(ctx context.Context) error {
	if c.Node == nil {
		return nil
	}
	lapsed := c.Node.nextLapse()
	if err := c.Lapse(); err != nil {
		return err
	}
	done := make(chan error, 1)
	c.NewSequence().Submit(Barrier(func(o Outcome) { done <- o.Err }))
	select {
	case err := <-done:
		return err
	case <-lapsed:
		return ErrLapsed
	case <-ctx.Done():
		return ctx.Err()
	}
}
