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

// retention is an item's place among the retained.
type retention struct {
	element *list.Element
	until   time.Time
	bytes   int
}

func (r *retention) place() *retention { return r }

func (v *sharedView) size() int { return len(v.key) + v.view.Size() }

// size counts views in full even if others share them, which errs on the safe side.
func (q *sharedQuery) size() int {
	size := 600 + len(q.key.args) + len(q.key.caller) + 250*len(q.watches)
	if q.last != nil {
		size += q.last.Root.Size()
	}
	for _, v := range q.outcome.views {
		size += v.size()
	}
	return size
}

func (h *Hub) retain(item retainable) {
	r := item.place()
	if r.element != nil || h.closed() {
		return
	}
	r.element, r.until = h.retained.list.PushBack(item), time.Now().Add(h.RetainFor)
	h.resize(item)
}

// resize keeps the budget true for a retained item that has changed.
func (h *Hub) resize(item retainable) {
	if r := item.place(); r.element != nil {
		size := item.size()
		h.retained.bytes, r.bytes = h.retained.bytes+size-r.bytes, size
	}
}

func (l *retained) remove(item retainable) {
	if r := item.place(); r.element != nil {
		l.list.Remove(r.element)
		l.bytes -= r.bytes
		*r = retention{}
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
		oldest := l.list.Front().Value.(retainable)
		if l.bytes <= h.RetainBytes && l.timer != nil {
			return
		}
		if left := time.Until(oldest.place().until); l.bytes <= h.RetainBytes && left > 0 {
			l.timer = time.AfterFunc(left, func() {
				h.mu.Lock()
				defer h.mu.Unlock()
				l.timer = nil
				h.trimRetained()
			})
			return
		}
		h.evict(oldest)
	}
}

func (h *Hub) evict(item retainable) {
	switch item := item.(type) {
	case *sharedView:
		h.setVersion(item, h.now, nil)
		h.dropView(item)
	case *sharedQuery:
		views := item.outcome.views
		h.invalidate(item)
		for _, v := range views {
			if v.element != nil { // it has had its time along with the query
				h.evict(v)
			}
		}
	}
}
