package live

import (
	"container/heap"
	"time"
)

// alarms is a heap of the queries that the clock will make out of date.
type alarms struct {
	due   []alarm
	timer *time.Timer
}

type alarm struct {
	query *sharedQuery
	wake  time.Time
}

// maxSleep makes up for a wall clock that jumps, which timers do not follow.
const maxSleep = 10 * time.Second

func (h *Hub) setAlarm(q *sharedQuery, wake time.Time) {
	if !wake.IsZero() {
		if heap.Push(&h.alarms, alarm{q, wake}); q.alarm == 1 {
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
	for a := &h.alarms; a.Len() > 0 && !a.due[0].wake.After(h.now.clock); {
		q := a.due[0].query
		record := h.activities.touch(&q.activity)
		record.woken, record.table = Cause{TS: h.now.snapshot.TS}, nil // no commit is to blame
		h.invalidate(q)
	}
}

// armTimer sets the timer for the first alarm. It may fire early, never late.
func (h *Hub) armTimer() {
	a := &h.alarms
	if a.stop(); a.Len() == 0 {
		return
	}
	a.timer = time.AfterFunc(min(time.Until(a.due[0].wake), maxSleep), func() {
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

func (a *alarms) Len() int { return len(a.due) }

func (a *alarms) Less(i, j int) bool {
	return a.due[i].wake.Before(a.due[j].wake)
}

func (a *alarms) Swap(i, j int) {
	a.due[i], a.due[j] = a.due[j], a.due[i]
	a.due[i].query.alarm, a.due[j].query.alarm = i+1, j+1
}

func (a *alarms) Push(added any) {
	a.due = append(a.due, added.(alarm))
	added.(alarm).query.alarm = len(a.due)
}

func (a *alarms) Pop() any {
	last := len(a.due) - 1
	q := a.due[last].query
	q.alarm, a.due[last] = 0, alarm{}
	a.due = a.due[:last]
	return q
}
