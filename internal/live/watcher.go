package live

import (
	"context"

	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

// Watcher gathers one client's results, so that each batch of them stands at one
// step, and the steps never go back. Goroutines may share it.
//
// It picks a step only when asked for a batch, and holds that step only while
// it waits for runs. So a client that stops reading holds nothing but results.
type Watcher struct {
	hub  *Hub
	wake func()
	// dirty holds the subscriptions whose result may not be the last one taken.
	dirty []*Subscription
	// last is the step of the latest batch. The next must be at floor or later.
	last, floor uint64
	// target is the step being gathered, and waiting counts the runs awaited.
	target  *step
	waiting int
	// waited says that this batch has already let one run go by.
	waited bool
	batch  Batch
	ready  bool
	// bytes is the size of the results last taken.
	bytes int
}

// Batch is the results that changed, or were first known, by a timestamp.
type Batch struct {
	TS      int64
	Updates []Update
}

// Update is one subscription's result.
type Update struct {
	Subscription *Subscription
	Version      *result.Version
	Pin          string
}

// Request names a query to subscribe to.
type Request struct {
	Function *Function
	// Args must be canonical, or equal calls are not shared.
	Args   value.JSON
	Caller *Caller
	Pin    string
	// Refusal, if not nil, is the result in place of any run.
	Refusal error
}

// key guesses from the function's last run whether the caller will matter.
func (r Request) key() queryKey {
	key := queryKey{function: r.Function, args: r.Args, pin: r.Pin}
	if r.Function.personal.Load() {
		key.caller = r.Caller.key
	}
	return key
}

// NewWatcher returns a watcher with no subscriptions. It calls wake, which must
// not block or call the hub, when Next may have something new.
func (h *Hub) NewWatcher(wake func()) *Watcher { return &Watcher{hub: h, wake: wake} }

// Add subscribes, and puts the first result in a later batch. That result is no
// older than this call. Tag is for the caller's own use.
func (w *Watcher) Add(request Request, tag any) *Subscription {
	h := w.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	h.freshenClock()
	if request.Refusal == nil {
		return w.add(h.query(request.key()), request.Caller, tag)
	}
	sub := w.add(nil, request.Caller, tag)
	sub.refusal = result.Failed(request.Refusal)
	return sub
}

func (w *Watcher) add(q *sharedQuery, caller *Caller, tag any) *Subscription {
	sub := &Subscription{Tag: tag, watcher: w, caller: caller, from: w.hub.now.seq}
	sub.moveTo(q)
	w.floor = sub.from
	sub.mark()
	return sub
}

// Remove ends subscriptions. A batch that is gathered already may still name them.
func (w *Watcher) Remove(subs ...*Subscription) {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	w.remove(subs...)
	w.hub.trimRetained()
}

func (w *Watcher) remove(subs ...*Subscription) {
	for _, sub := range subs {
		sub.stopWaiting()
		sub.moveTo(nil)
		sub.removed, w.bytes, sub.bytes = true, w.bytes-sub.bytes, 0
	}
	if w.waiting == 0 {
		w.dropTarget()
		w.wake()
	}
}

// Restart forgets the batch under way, so that the next one answers every Add
// so far. A client needs that when it replaces a result that it still shows.
func (w *Watcher) Restart() {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	w.dropTarget()
	for _, update := range w.batch.Updates {
		update.Subscription.taken = nil
		update.Subscription.mark()
	}
	w.batch.Updates, w.ready = nil, false
}

func (w *Watcher) dropTarget() {
	if w.target == nil && w.waiting == 0 {
		return
	}
	for _, sub := range w.dirty {
		sub.stopWaiting()
		sub.found = nil
	}
	if w.target != nil {
		w.hub.release(w.target)
		w.target = nil
	}
}

// Next returns the next batch, which may be empty, or false if that has to wait
// for a run. It may keep the memory of spare for a later batch.
func (w *Watcher) Next(spare []Update) (Batch, bool, error) {
	h := w.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed() {
		return Batch{}, false, context.Cause(h.ctx)
	}
	batch, ok := w.next(spare)
	return batch, ok, nil
}

func (w *Watcher) next(spare []Update) (Batch, bool) {
	if !w.ready && w.waiting == 0 {
		w.batch.Updates = spare[:0]
		w.gather()
	}
	if !w.ready {
		w.batch.Updates = nil
		return Batch{}, false
	}
	batch := w.batch
	w.batch, w.ready = Batch{}, false
	if w.last != w.hub.now.seq || len(w.dirty) > 0 {
		w.wake()
	}
	return batch, true
}

// gather finds each dirty result at the target step, or starts to wait for it.
func (w *Watcher) gather() {
	if w.target == nil {
		s := w.pick()
		if s == nil {
			return
		}
		w.target = s.hold()
	}
	for _, sub := range w.dirty {
		if sub.due(w.target) && sub.found == nil {
			sub.find(w.target)
		}
	}
	if w.waiting == 0 {
		w.collect()
	}
}

// pick chooses the step to gather: the newest, unless a run that is needed is
// under way at an earlier one that will do. If it will not do, the watcher lets
// that run go by, once, and so falls in with the query's other subscribers.
func (w *Watcher) pick() *step {
	if w.hub.lapse != nil {
		return nil
	}
	best := w.hub.now
	var outOfStep *Subscription
	for _, sub := range w.dirty {
		if sub.query == nil || sub.query.runs == nil || sub.query.at(w.hub.now) != nil {
			continue
		}
		s := sub.query.runs.step
		switch {
		case s.seq < max(w.floor, w.last, w.hub.floor) || sub.query.at(s) != nil && s.seq == w.last:
			outOfStep = sub
		case s.seq < best.seq:
			best = s
		}
	}
	if outOfStep != nil && best == w.hub.now && !w.waited {
		w.waited = true
		outOfStep.await(outOfStep.query.runs.oldest())
		return nil
	}
	return best
}

// afford returns what sub has found, or a failure if the watcher has no room for
// it. Results are shared here, but each client is sent all of its own.
func (w *Watcher) afford(sub *Subscription) *result.Version {
	w.bytes, sub.bytes = w.bytes-sub.bytes, 0
	if sub.found.Err != nil {
		return sub.found
	}
	size := sub.found.Root.Size()
	if limit := w.hub.WatcherBytes; limit > 0 && w.bytes+size > limit {
		return result.Failed(w.hub.WatcherErr)
	}
	w.bytes, sub.bytes = w.bytes+size, size
	return sub.found
}

func (w *Watcher) collect() {
	h, s := w.hub, w.target
	stillDirty := w.dirty[:0]
	for _, sub := range w.dirty {
		if sub.due(s) {
			if pin := sub.pin(); sub.found != sub.taken || pin != sub.takenPin {
				w.batch.Updates = append(w.batch.Updates, Update{sub, w.afford(sub), pin})
				sub.taken, sub.takenPin = sub.found, pin
			}
			sub.found = nil
			sub.dirty = s != h.now && sub.query != nil && !sub.query.steadySince(s)
		}
		if sub.dirty && !sub.removed {
			stillDirty = append(stillDirty, sub)
		}
	}
	clear(w.dirty[len(stillDirty):])
	w.dirty, w.batch.TS, w.ready = stillDirty, s.snapshot.TS, true
	w.last, w.target, w.waited = s.seq, nil, false
	h.release(s)
}
