package live_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/internal/live"
)

func numbered(n int) (rooms []string) {
	for i := range n {
		rooms = append(rooms, strconv.Itoa(i))
	}
	return rooms
}

func TestReconnectRunsOnlyWhatChanged(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = f.count
		rooms := numbered(50)
		f.subscribe(rooms...).leave()
		f.ran(50)
		time.Sleep(time.Minute - 1)
		f.subscribe(rooms...).leave()
		f.ran(0)
		time.Sleep(time.Minute - 1)
		f.send("0", "x")
		f.ran(0)
		c := f.subscribe(rooms...)
		f.ran(1)
		c.saw("1" + strings.Repeat(" 0", 49))
		c.leave()
		time.Sleep(time.Minute)
		f.ran(0)
		f.equal("holdings", f.hub.Holdings(), live.Holdings{})
	})
}

func TestRetainedViewStaysCurrent(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = f.list
		f.subscribe("a").leave()
		f.send("a", "x")
		f.subscribe("a").saw(`[{"body":"x"}]`)
		f.ran(1)
	})
}

func TestRetentionKeepsToItsBudget(t *testing.T) {
	const budget = 20_000
	withFixture(t, eddy.Limits{RetainBytes: budget}, func(f *fixture) {
		f.query = f.list
		for _, room := range numbered(50) {
			f.subscribe(room).leave()
		}
		f.ran(50)
		if held := f.hub.Holdings(); held.RetainedBytes > budget || held.Views != held.Queries {
			f.Fatalf("the hub holds %+v", held)
		}
		f.subscribe("49").leave()
		f.ran(0)
		f.subscribe("0").leave()
		f.ran(1)
		f.send("0", strings.Repeat("x", budget)) // a view that grows counts anew
		f.equal("holdings", f.hub.Holdings(), live.Holdings{})
	})
}

// A minimum keeps every distinct value, however small its result is.
func TestRetentionCountsWhatASummaryKeeps(t *testing.T) {
	withFixture(t, eddy.Limits{RetainBytes: 20_000}, func(f *fixture) {
		f.query = func(_ *eddy.Reader, room string) (any, error) { return f.byRoom.Eq(room).Min("_creationTime"), nil }
		f.send("a", make([]string, 1000)...)
		f.subscribe("a").leave()
		f.equal("holdings", f.hub.Holdings(), live.Holdings{})
	})
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestChurnLeavesNothingBehind(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = func(q *eddy.Reader, room string) (any, error) {
			pause(q, time.Duration(len(room))*time.Second)
			q.Now(time.Hour)
			list, err := f.guarded(q, room)
			return []any{list, strings.Repeat(room, 10_000)}, err
		}
		id := f.send("0", "x")[0]
		churn := func() (heap int64, goroutines int) {
			for i := range 100 {
				c := f.subscribeAs(strconv.Itoa(i), numbered(i%12+1)...)
				f.edit(id, func(m *message) { m.Body = strconv.Itoa(i) })
				time.Sleep(time.Duration(i%4) * time.Second) // some leave before their answer
				c.leave()
			}
			time.Sleep(2 * time.Minute)
			f.equal("holdings", f.hub.Holdings(), live.Holdings{})
			return heapBytes(), runtime.NumGoroutine()
		}
		heap, goroutines := churn()
		// One round makes over 4 MB of results.
		if heapAfter, goroutinesAfter := churn(); heapAfter-heap > 1<<20 || goroutinesAfter > goroutines+2 {
			f.Errorf("from %d bytes and %d goroutines to %d and %d", heap, goroutines, heapAfter, goroutinesAfter)
		}
	})
}
