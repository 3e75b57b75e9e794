package commit

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eddy/eddy/internal/replica"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

func newNode(t *testing.T, link *memoryLink) *fixture {
	return openFixture(t, []byte("secret"), func(c *Config, first *store.Snapshot) *store.Snapshot {
		quiet := slog.New(slog.DiscardHandler)
		c.Node = NewNode(NodeConfig{Logger: quiet, Lapsed: func(error) {}, Learn: func(changes []*store.Change) bool {
			return slices.ContainsFunc(changes, func(c *store.Change) bool { return c.After.ID() == "rule" })
		}})
		c.Node.Replica = replica.New(link, c.Store, first, quiet)
		for c.Node.Replica.Follow(t.Context(), false, func(replica.Step) {}) != nil {
			t.Log("a node tries again to start")
		}
		link.log.mu.Lock()
		defer link.log.mu.Unlock()
		link.log.nodes = append(link.log.nodes, c.Node)
		return c.Node.Replica.Snapshot()
	})
}

// event is one mutation as its caller saw it.
type event struct {
	Outcome
	// floor is the highest timestamp that anyone had been told before it was submitted.
	floor   int64
	read    map[string]int
	scanned []int
	wrote   string
	n       int
}

// Every outcome must be what its mutation gives when all are run one at a time, in
// the order of their timestamps, and that order must agree with real time.
func TestNodesAreStrictlySerializableUnderFaults(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				log := newMemoryLog(seed, 0.08*float64(seed%3))
				t.Cleanup(log.late.Wait)
				nodes := []*fixture{newNode(t, &memoryLink{log: log}), newNode(t, &memoryLink{log: log}), newNode(t, &memoryLink{log: log})}
				nodes[1].advance(time.Now().Add(time.Hour).UnixMicro())
				var mu sync.Mutex
				var events []*event
				var floor int64
				var clients sync.WaitGroup
				for client := range uint64(9) {
					clients.Go(func() {
						f, dice := nodes[client%3], rand.New(rand.NewPCG(seed, client))
						sequence, last := f.NewSequence(), int64(0)
						for range 12 {
							mu.Lock()
							seen := floor
							mu.Unlock()
							var pipeline []<-chan Outcome
							for range 1 + dice.IntN(3) {
								pipeline = append(pipeline, f.submit(sequence, f.draw(dice, 4+int(seed)*4)))
							}
							for _, done := range pipeline {
								outcome := <-done
								if outcome.Err != nil || outcome.TS < last {
									t.Errorf("got %+v after the timestamp %d", outcome, last)
									return
								}
								e := outcome.Value.(*event)
								e.Outcome, e.floor, last = outcome, seen, outcome.TS
								mu.Lock()
								events, floor = append(events, e), max(floor, e.TS)
								mu.Unlock()
							}
						}
					})
				}
				clients.Wait()
				model := replay(t, events)
				for _, f := range nodes {
					if got := f.do(func(tx *Tx) any { return f.all(tx) }).Value.([]int); !slices.Equal(got, inOrder(model)) {
						t.Errorf("a node ends with %v, want %v", got, model)
					}
				}
			})
		})
	}
}

// draw returns a mutation that reads a few cells or all, may be slow, and may write one.
func (f *fixture) draw(dice *rand.Rand, cells int) func(*Tx) any {
	ids := []string{fmt.Sprintf("%02d", dice.IntN(cells)), fmt.Sprintf("%02d", dice.IntN(cells))}
	scan, write, pause := dice.IntN(6) == 0, dice.IntN(4) > 0, time.Duration(dice.ExpFloat64()*float64(2*time.Millisecond))
	return func(tx *Tx) any {
		e := &event{read: map[string]int{}}
		for _, id := range ids {
			e.read[id] = f.get(tx, id)
			e.n += e.read[id]%1000 + 1
			time.Sleep(pause)
		}
		if scan {
			e.scanned = append([]int{}, f.all(tx)...)
		}
		if write && e.n != e.read[ids[0]] {
			e.wrote = ids[0]
			f.set(tx, e.wrote, e.n)
		}
		return e
	}
}

func inOrder(model map[string]int) (numbers []int) {
	for _, id := range slices.Sorted(maps.Keys(model)) {
		numbers = append(numbers, model[id])
	}
	return numbers
}

func replay(t *testing.T, events []*event) map[string]int {
	slices.SortFunc(events, func(a, b *event) int { return cmp.Or(cmp.Compare(a.TS, b.TS), cmp.Compare(b.wrote, a.wrote)) })
	model := map[string]int{}
	for _, e := range events {
		sound := e.TS >= e.floor && (e.scanned == nil || slices.Equal(e.scanned, inOrder(model)))
		for id, n := range e.read {
			sound = sound && model[id] == n
		}
		if !sound {
			t.Fatalf("%+v does not follow from %v", e, model)
		}
		if e.wrote != "" {
			model[e.wrote] = e.n
		}
	}
	return model
}

// freezer stops a node at its appends.
type freezer struct{ thaw atomic.Pointer[chan struct{}] }

func (z *freezer) frozen() <-chan struct{} {
	if thaw := z.thaw.Load(); thaw != nil {
		return *thaw
	}
	return nil
}

func (z *freezer) freeze() (thaw func()) {
	c := make(chan struct{})
	z.thaw.Store(&c)
	return func() { close(c) }
}

func TestOvertakenNodeRunsAgainOnlyWhatWasUpset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, z := newMemoryLog(1, 0), new(freezer)
		a, b := newNode(t, &memoryLink{log: log, frozen: z.frozen}), newNode(t, &memoryLink{log: log})
		runs := map[string]*atomic.Int32{"upset": {}, "later": {}, "spared": {}, "stamp reader": {}}
		counted := func(name string, run func(*Tx) any) func(*Tx) any {
			return func(tx *Tx) any { runs[name].Add(1); return run(tx) }
		}
		thaw, s := z.freeze(), a.NewSequence()
		upset, later := a.submit(s, counted("upset", a.add("x", 1))), a.submit(s, counted("later", a.add("y", 1)))
		spared := a.submit(a.NewSequence(), counted("spared", func(tx *Tx) any {
			change := a.change(store.Row{}, "stamp", 0)
			tx.Write(change)
			tx.OnCommit = func(ts int64) *store.Change {
				change.After.JSON = change.After.JSON.Set(value.Path{"n"}, value.Number(float64(ts)))
				return change
			}
			return nil
		}))
		synctest.Wait()
		reader := a.submit(a.NewSequence(), counted("stamp reader", func(tx *Tx) any { return a.get(tx, "stamp") }))
		synctest.Wait()
		foreign := b.do(b.add("x", 10))
		thaw()
		first, second, third, fourth := <-upset, <-later, <-spared, <-reader
		if first.Value != 11 || second.TS <= first.TS || third.TS <= foreign.TS || fourth.Value != int(third.TS) {
			t.Errorf("after %+v got %+v, %+v, %+v and %+v", foreign, first, second, third, fourth)
		}
		for name, want := range map[string]int32{"upset": 2, "later": 2, "spared": 1, "stamp reader": 2} {
			if got := runs[name].Load(); got != want {
				t.Errorf("the %s mutation ran %d times, want %d", name, got, want)
			}
		}
	})
}

func TestChangeThatOverturnsAllRunsAgainWhatReadNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, z := newMemoryLog(1, 0), new(freezer)
		a, b := newNode(t, &memoryLink{log: log, frozen: z.frozen}), newNode(t, &memoryLink{log: log})
		var runs atomic.Int32
		insert := func(id string, pause time.Duration) <-chan Outcome {
			return a.submit(a.NewSequence(), func(tx *Tx) any {
				tx.Write(a.change(store.Row{}, id, int(runs.Add(1))))
				time.Sleep(pause)
				return nil
			})
		}
		thaw := z.freeze()
		pending, running := insert("pending", 0), insert("running", time.Second)
		synctest.Wait()
		b.do(b.add("rule", 1))
		thaw()
		if _, _ = <-pending, <-running; runs.Load() != 4 {
			t.Errorf("two mutations took %d runs, want two each", runs.Load())
		}
	})
}

func TestClaimLastsWhileItsNodeDoesAndNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, z := newMemoryLog(1, 0), new(freezer)
		a, b := newNode(t, &memoryLink{log: log, frozen: z.frozen}), newNode(t, &memoryLink{log: log})
		finish := make(chan struct{})
		var runs atomic.Int32
		slow := a.submit(a.NewSequence(), func(tx *Tx) any {
			n := a.add("hot", 100)(tx)
			if time.Sleep(100 * time.Millisecond); runs.Add(1) == 2 {
				<-finish
			}
			return n
		})
		synctest.Wait()
		b.do(b.add("hot", 1))
		time.Sleep(time.Second)
		rival := b.submit(b.NewSequence(), b.add("hot", 1))
		b.do(b.add("other", 1))
		if time.Sleep(3 * claimLife); len(rival) > 0 {
			t.Error("a write went past the claim of a living node")
		}
		thaw, start := z.freeze(), time.Now()
		if got := <-rival; got.Value != 2 || time.Since(start) > 5*time.Second {
			t.Errorf("got %+v, %v after the claimant froze", got, time.Since(start))
		}
		thaw()
		if close(finish); (<-slow).Value != 102 {
			t.Error("the slow mutation did not see both writes")
		}
	})
}

// The clock is fake, so these bounds do not depend on the machine.
func TestNoNodeStarves(t *testing.T) {
	for name, load := range map[string]struct {
		far, pause time.Duration
		hot        bool
	}{
		"a far node among others' rows": {far: 10 * time.Millisecond},
		"a far node on a hot row":       {far: 10 * time.Millisecond, hot: true},
		"mutations too slow for a turn": {pause: 8 * time.Millisecond, hot: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				log := newMemoryLog(1, 0)
				nodes := []*fixture{newNode(t, &memoryLink{log: log, far: load.far}), newNode(t, &memoryLink{log: log}), newNode(t, &memoryLink{log: log})}
				var callers sync.WaitGroup
				for caller := range 12 {
					f, id := nodes[caller%3], "hot"
					if !load.hot {
						id = fmt.Sprint(caller)
					}
					callers.Go(func() {
						for start := time.Now(); time.Since(start) < 3*time.Second; {
							select {
							case <-f.submit(f.NewSequence(), func(tx *Tx) any { defer time.Sleep(load.pause); return f.add(id, 1)(tx) }):
							case <-time.After(900 * time.Millisecond):
								t.Errorf("caller %d is starved", caller)
								return
							}
						}
					})
				}
				callers.Wait()
				time.Sleep(load.pause) // for runs that Close would leave behind
			})
		})
	}
}
