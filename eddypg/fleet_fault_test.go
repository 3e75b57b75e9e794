//go:build unix

package eddypg_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
)

// fleetPace is how many writes must finish during each fault, and again after it.
const fleetPace = 20

// A fleetFault breaks one node, and returns what mends it. The others must go on.
type fleetFault struct {
	name   string
	inject func(f *fleet, n *fleetNode) (mend func())
}

var fleetFaults = []fleetFault{
	{"is killed in mid-commit", func(f *fleet, n *fleetNode) func() {
		f.loseAnswer(n, fleetCommit)
		n.kill()
		return n.start
	}},
	{"loses its folder", func(f *fleet, n *fleetNode) func() {
		n.kill()
		f.must(os.RemoveAll(n.data()))
		return n.start
	}},
	{"is frozen", func(f *fleet, n *fleetNode) func() {
		f.must(n.process.Signal(syscall.SIGSTOP))
		f.evict(n)
		return func() { f.must(n.process.Signal(syscall.SIGCONT)) }
	}},
	{"is cut off from Postgres", func(f *fleet, n *fleetNode) func() {
		n.proxy.Cut()
		f.evict(n)
		f.await(n.name+" to say that it is cut off", func() bool { return !n.healthy() })
		return n.proxy.Heal
	}},
	{"hears nothing from Postgres", func(f *fleet, n *fleetNode) func() {
		n.proxy.Stall()
		f.evict(n)
		return n.proxy.Heal
	}},
	{"loses answers from Postgres", func(f *fleet, n *fleetNode) func() {
		for _, marker := range []string{fleetCommit, "", fleetCommit} {
			f.loseAnswer(n, marker)
		}
		return func() {}
	}},
}

// fleetCommit marks a request to Postgres as a commit, since rows travel as JSON.
const fleetCommit = "_creationTime"

// loseAnswer returns once n has missed the answer to a request that holds marker, or
// has turned out to have no clients that write.
func (f *fleet) loseAnswer(n *fleetNode, marker string) {
	lost, goal := n.proxy.CutAfter(marker), f.writes.Load()+fleetPace
	f.await("an answer to be lost", func() bool {
		select {
		case <-lost:
			return true
		case <-time.After(50 * time.Millisecond):
			return f.writes.Load() >= goal
		}
	})
}

// disturb takes the fleet through every fault once, and leaves it healthy. Alongside
// some of them, Postgres is restarted, crashes, or has its whole log trimmed.
func (f *fleet) disturb() {
	dice := f.newDice(xxh3.HashString(f.app)) // Each test has an order of its own.
	alongside := make([]func(*rand.Rand), len(fleetFaults))
	alongside[0] = func(dice *rand.Rand) { f.outage("is restarted", f.postgres.Stop, dice) }
	alongside[1] = func(dice *rand.Rand) { f.outage("crashes", f.postgres.Crash, dice) }
	alongside[2] = func(*rand.Rand) {
		f.note("the log", "is trimmed")
		trimAll(f.t, f.database)
	}
	dice.Shuffle(len(alongside), func(i, j int) { alongside[i], alongside[j] = alongside[j], alongside[i] })

	f.awaitWrites()
	for round, i := range dice.Perm(len(fleetFaults)) {
		fault, n := fleetFaults[i], f.nodes[dice.IntN(len(f.nodes))]
		f.note(n.name, fault.name)
		mend := fault.inject(f, n)
		f.awaitWrites()
		if alongside[round] != nil {
			alongside[round](dice)
			f.awaitWrites()
		}
		f.note(n.name, "is mended")
		mend()
		n.away.Store(false)
		f.awaitHealth()
		f.awaitWrites()
	}
}

// outage takes Postgres away, for a moment or until every node's health says so.
func (f *fleet) outage(name string, stop func() error, dice *rand.Rand) {
	f.note("Postgres", name)
	f.must(stop())
	if dice.IntN(2) == 0 {
		for _, n := range f.nodes {
			f.await(n.name+" to say that Postgres is away", func() bool { return n.away.Load() || !n.healthy() })
		}
	}
	f.must(f.postgres.Start())
}

// evict keeps new clients from n, and sends half of its own to other nodes. What they
// had asked of n is then asked again elsewhere, while n may still carry it out.
func (f *fleet) evict(n *fleetNode) {
	n.away.Store(true)
	f.mu.Lock()
	defer f.mu.Unlock()
	stays := true
	f.conns = slices.DeleteFunc(f.conns, func(c *fleetConn) bool {
		if c.node == n && !c.closed.Load() {
			if stays = !stays; !stays {
				_ = c.Close()
			}
		}
		return c.closed.Load()
	})
}

func (f *fleet) note(who, what string) {
	f.t.Helper()
	f.t.Logf("%s after %d writes, %s %s", time.Now().Format("15:04:05.000"), f.writes.Load(), who, what)
}
