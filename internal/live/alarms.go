package live

import (
	"container/heap"
	"time"
)

// alarms is a heap of the queries that the clock will make out of date.
type alarms struct {
	queries []*sharedQuery
	timer   *time.Timer
}

// maxSleep makes up for a wall clock that jumps, which timers do not follow.
const maxSleep = 10 * time.Second

func (h *Hub) setAlarm(q *sharedQuery) {
	if !q.outcome.wake.IsZero() {
		if heap.Push(&h.alarms, q); q.alarm == 1 {
			h.armTimer()
		}
	}
}

func (h *Hub) clearAlarm(q *sharedQuery) {
	if q.alarm > 0 {
		heap.Remove(&h.alarms, q.alarm-1)
	}
}

// ringAlarms invalidates the queries that are due at the newest step.
func (h *Hub) ringAlarms() {
	for a := &h.alarms; a.Len() > 0 && !a.queries[0].outcome.wake.After(h.now.clock); {
		q := a.queries[0]
		q.woken, q.table = Cause{TS: h.now.snapshot.TS}, nil // no commit is to blame
		h.invalidate(q)
	}
}

// armTimer sets the timer for the first alarm. It may fire early, never late.
func (h *Hub) armTimer() {
	a := &h.alarms
	if a.stop(); a.Len() == 0 {
		return
	}
	a.timer = time.AfterFunc(min(time.Until(a.queries[0].outcome.wake), maxSleep), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if !h.closed() {
			h.step(h.now.snapshot, nil)
			h.armTimer()
		}
	})
}

func (a *alarms) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

func (a *alarms) Len() int { return len(a.queries) }

func (a *alarms) Less(i, j int) bool {
	return a.queries[i].outcome.wake.Before(a.queries[j].outcome.wake)
}

func (a *alarms) Swap(i, j int) {
	a.queries[i], a.queries[j] = a.queries[j], a.queries[i]
	a.queries[i].alarm, a.queries[j].alarm = i+1, j+1
}

func (a *alarms) Push(q any) {
	a.queries = append(a.queries, q.(*sharedQuery))
	q.(*sharedQuery).alarm = len(a.queries)
}

func (a *alarms) Pop() any {
	last := len(a.queries) - 1
	q := a.queries[last]
	q.alarm, a.queries[last] = 0, nil
	a.queries = a.queries[:last]
	return q
}
