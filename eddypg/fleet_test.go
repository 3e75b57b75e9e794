//go:build unix

package eddypg_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gobwas/ws"

	"github.com/eddy/eddy/client"
	"github.com/eddy/eddy/internal/pgtest"
	"github.com/eddy/eddy/internal/socket"
)

var (
	fleetFirst = flag.Uint64("fleet.seed", 0, "the first seed of the fleet tests")
	fleetSeeds = flag.Uint64("fleet.seeds", 1, "how many seeds each fleet test runs")
)

// fleetPatience bounds each wait. It only tells a fleet that is stuck from a slow one.
const fleetPatience = 2 * time.Minute

// A fleet is three processes of one application on a Postgres of their own. A seed
// fixes the faults and what clients ask, but not how the processes interleave.
type fleet struct {
	t    *testing.T
	app  string
	seed uint64
	// ctx ends at the first failure.
	ctx      context.Context
	abort    context.CancelFunc
	postgres *pgtest.Server
	database string
	nodes    []*fleetNode
	web      *http.Client
	// writes counts the clients' finished writes, which pace the faults.
	writes atomic.Int64

	mu    sync.Mutex
	dice  *rand.Rand
	conns []*fleetConn
}

type fleetConn struct {
	client.Conn
	node   *fleetNode
	closed atomic.Bool
}

func (c *fleetConn) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}

// eachFleet runs test on a healthy fleet for each seed.
func eachFleet(t *testing.T, app string, test func(*fleet)) {
	t.Parallel()
	for seed := *fleetFirst; seed < *fleetFirst+*fleetSeeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			f := &fleet{t: t, app: app, seed: seed, postgres: pgtest.New(t), web: &http.Client{Transport: &http.Transport{}}}
			f.dice = f.newDice(0)
			f.ctx, f.abort = context.WithCancel(t.Context())
			t.Cleanup(f.web.CloseIdleConnections)
			f.database = f.postgres.Database(t)
			for _, name := range []string{"node a", "node b", "node c"} {
				f.nodes = append(f.nodes, newFleetNode(f, name))
			}
			f.awaitHealth()
			test(f)
		})
	}
}

func (f *fleet) newDice(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(f.seed, stream)) }

// fail may be called from any goroutine. Only the first failure is told, since the rest follow from it.
func (f *fleet) fail(format string, args ...any) {
	if f.ctx.Err() == nil {
		f.t.Errorf(format, args...)
	}
	f.abort()
}

// must is for the test's own goroutine, as is await.
func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.fail("%v", err)
		f.t.FailNow()
	}
}

func (f *fleet) await(what string, done func() bool) {
	f.t.Helper()
	stuck := time.AfterFunc(fleetPatience, func() { f.fail("waited %v for %s", fleetPatience, what) })
	defer stuck.Stop()
	for !done() && f.ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	f.must(f.ctx.Err())
}

// patiently returns a context for one wait.
func (f *fleet) patiently() context.Context {
	ctx, cancel := context.WithTimeout(f.ctx, fleetPatience)
	f.t.Cleanup(cancel)
	return ctx
}

func (f *fleet) awaitHealth() {
	for _, n := range f.nodes {
		f.await(n.name+" to be healthy", n.healthy)
	}
}

func (f *fleet) awaitWrites() {
	goal := f.writes.Load() + fleetPace
	f.await("clients to write", func() bool { return f.writes.Load() >= goal })
}

// dial connects to any node that is not away, as a load balancer would.
func (f *fleet) dial(ctx context.Context) (client.Conn, error) {
	for ctx.Err() == nil {
		f.mu.Lock()
		n := f.nodes[f.dice.IntN(len(f.nodes))]
		f.mu.Unlock()
		if !n.away.Load() {
			if conn, err := f.dialNode(ctx, n); err == nil {
				return conn, nil
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
	return nil, ctx.Err()
}

func (f *fleet) dialNode(ctx context.Context, n *fleetNode) (client.Conn, error) {
	// The node may be frozen, and another may answer sooner.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := socket.Dial(ctx, ws.Dialer{}, "ws://"+n.addr+"/api/sync", 1<<30)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	c := &fleetConn{Conn: conn, node: n}
	f.conns = append(f.conns, c)
	return c, nil
}
