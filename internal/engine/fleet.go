package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/replica"
	"github.com/eddy/eddy/internal/store"
)

// ties are what joins an engine to the other nodes. Its zero value is that of a database with none.
type ties struct {
	log  replica.Log
	node *commit.Node

	mu        sync.Mutex
	observers map[*FleetObserver]struct{}
}

// FleetObserver is what a server must hear of. Neither function may block.
type FleetObserver struct {
	// Lapsed says that the node can no longer vouch for what it has shown.
	Lapsed func()
	// Heard passes on what another node gave to Broadcast.
	Heard func(message []byte)
}

// joinTime is how long Open waits for a Postgres that is away.
const joinTime = 20 * time.Second

// maxNodeWriteBytes keeps an entry well within the gigabyte that Postgres takes at once.
const maxNodeWriteBytes = 256 << 20

// patiently calls try until it succeeds or waiting cannot help.
func (e *Engine) patiently(try func() error) error {
	var since time.Time
	for {
		err := try()
		if !errors.Is(err, replica.ErrUnreachable) || !since.IsZero() && time.Since(since) > joinTime {
			return err
		}
		if since.IsZero() {
			since = time.Now()
			e.Logger.Warn("waiting for Postgres", "error", err, "atMost", joinTime)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// openNode opens the store as a replica of the log, and returns its state once that has caught up.
func (e *Engine) openNode(begin bool) (_ *store.Snapshot, err error) {
	if e.Limits.WriteBytes > maxNodeWriteBytes {
		return nil, fmt.Errorf("on Postgres, Limits.WriteBytes can be at most %d", maxNodeWriteBytes)
	}
	f, ctx := &e.ties, context.Background()
	f.node = commit.NewNode(commit.NodeConfig{Logger: e.Logger, Lapsed: e.lapse, Learn: e.learnRules})
	news := replica.News{Grown: f.node.Hint, Heard: func(message []byte) { f.each(func(o *FleetObserver) { o.Heard(message) }) }}
	err = e.patiently(func() (err error) {
		f.log, err = e.Fleet.Open(ctx, begin, e.Logger, news)
		return err
	})
	if err != nil {
		return nil, err
	}
	stale, _, err := e.openStore(store.Options{Secret: f.log.Secret()})
	if err != nil {
		f.log.Close()
		return nil, err
	}
	r := replica.New(f.log, e.store, stale, e.Logger)
	stale.Release()
	if err = e.patiently(func() error { return r.Follow(ctx, false, func(replica.Step) {}) }); err == nil {
		err = e.loadRules(r.Snapshot())
	}
	if err != nil {
		r.Close()
		f.log.Close()
		return nil, errors.Join(err, e.store.Close(ctx))
	}
	f.node.Replica = r
	return r.Snapshot().Hold(), nil
}

func (e *Engine) lapse(err error) {
	if e.Hub.Lapse(err); err != nil {
		e.ties.each(func(o *FleetObserver) { o.Lapsed() })
	}
}

func (f *ties) each(tell func(*FleetObserver)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for o := range f.observers {
		tell(o)
	}
}

// ObserveFleet tells o what happens, until stop is called.
func (e *Engine) ObserveFleet(o *FleetObserver) (stop func()) {
	f := &e.ties
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.observers == nil {
		f.observers = map[*FleetObserver]struct{}{}
	}
	f.observers[o] = struct{}{}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.observers, o)
	}
}

// Broadcaster returns what sends a message to the other nodes, or nil if there can be none.
func (e *Engine) Broadcaster() func(message []byte) {
	if !e.IsNode() {
		return nil
	}
	return e.ties.log.Broadcast
}

// IsNode implements session.Backend. It reports whether other nodes may write too.
func (e *Engine) IsNode() bool { return e.Fleet != nil }

// CatchUp returns once the engine shows all that any node had committed before the call.
func (e *Engine) CatchUp(ctx context.Context) error { return e.committer.CatchUp(ctx) }

// Lapse returns an error while the engine cannot vouch for its state.
func (e *Engine) Lapse() error { return e.committer.Lapse() }

// MoveIn makes the database in dir, which is not open, the content of a new log.
// The folder becomes one node's copy.
func MoveIn(ctx context.Context, dir string, home replica.Home, progress Progress) error {
	return store.MakeReplica(ctx, dir, func(all store.Contents) (int64, error) {
		at, moved := replica.Start(all.Secret, all.TS), 0
		return at.Mark, home.Create(ctx, all.Secret, at, func(yield func(replica.Row, error) bool) {
			err := all.Rows(func(table string, row store.Row) error {
				moved++
				progress("Moving", moved)
				// Rules, if there are any, are those of an earlier fleet.
				if table != rulesTable && !yield(replica.Row{Table: table, ID: row.ID(), JSON: row.JSON}, nil) {
					return errEnough
				}
				return nil
			})
			if err != nil && !errors.Is(err, errEnough) {
				yield(replica.Row{}, err)
			}
		})
	})
}

var errEnough = errors.New("no more rows are wanted")

// MoveOut makes opts.Dir, which is empty or a node's, a database of its own with all that opts.Fleet holds.
func MoveOut(app *App, opts Options) error {
	e := &Engine{Options: opts, app: app}
	current, err := e.openNode(false)
	if err != nil {
		return err
	}
	current.Release()
	e.ties.node.Replica.Close()
	e.ties.log.Close()
	if err := e.store.Close(context.Background()); err != nil {
		return err
	}
	return store.Detach(opts.Dir)
}
