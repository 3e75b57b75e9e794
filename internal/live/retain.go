package live

import (
	"container/list"
	"time"
)

// retained lists the queries and views that are kept current with no user,
// oldest first. They are what makes a reconnect free.
type retained struct {
	list  list.List
	bytes int
	timer *time.Timer
}

// retainable is a *sharedQuery or a *sharedView.
type retainable interface {
	place() *retention
	size() int
}

// retention is an item's place among the retained, if it has one.
type retention struct{ kept *kept }

type kept struct {
	item    retainable
	element *list.Element
	until   time.Time
	bytes   int
}

func (r *retention) place() *retention { return r }

// size counts the plan as if no other view shared it.
func (v *sharedView) size() int { return 300 + int(v.planKeyBytes) + v.view.Size() }

// size counts views in full even if others share them, which errs on the safe side.
func (q *sharedQuery) size() int {
	size := 600 + len(q.args) + len(q.caller) + 250*len(q.watches)
	if q.last != nil {
		size += q.last.Root.Size()
	}
	for _, v := range viewsOf(q.outcome) {
		size += v.size()
	}
	return size
}

func (h *Hub) retain(item retainable) {
	r := item.place()
	if r.kept != nil || h.closed() {
		return
	}
	r.kept = &kept{item: item, until: time.Now().Add(h.RetainFor)}
	r.kept.element = h.retained.list.PushBack(r.kept)
	h.resize(item)
}

// resize keeps the budget true for a retained item that has changed.
func (h *Hub) resize(item retainable) {
	if k := item.place().kept; k != nil {
		size := item.size()
		h.retained.bytes, k.bytes = h.retained.bytes+size-k.bytes, size
	}
}

func (l *retained) remove(item retainable) {
	if r := item.place(); r.kept != nil {
		l.list.Remove(r.kept.element)
		l.bytes, r.kept = l.bytes-r.kept.bytes, nil
	}
}

func (l *retained) stop() {
	if l.timer != nil {
		l.timer.Stop()
	}
}

// trimRetained evicts what is too old or over the budget.
func (h *Hub) trimRetained() {
	l := &h.retained
	for l.list.Len() > 0 && !h.closed() {
		oldest := l.list.Front().Value.(*kept)
		if l.bytes <= h.RetainBytes && l.timer != nil {
			return
		}
		if left := time.Until(oldest.until); l.bytes <= h.RetainBytes && left > 0 {
			l.timer = time.AfterFunc(left, func() {
				h.mu.Lock()
				defer h.mu.Unlock()
				l.timer = nil
				h.trimRetained()
			})
			return
		}
		h.evict(oldest.item)
	}
}

func (h *Hub) evict(item retainable) {
	switch item := item.(type) {
	case *sharedView:
		h.setVersion(item, h.now, nil)
		h.dropView(item)
	case *sharedQuery:
		views := viewsOf(item.outcome)
		h.invalidate(item)
		for _, v := range views {
			if v.kept != nil { // it has had its time along with the query
				h.evict(v)
			}
		}
	}
}
