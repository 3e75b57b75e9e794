package session

import (
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/wire"
)

// querySet is a client's subscriptions, and what it has been told of them.
type querySet struct {
	watcher *live.Watcher
	chain   wire.Chain
	byID    map[int64]*subscription
	// changes are the client's changes that are not answered in full, oldest first.
	changes []*change
}

type subscription struct {
	held wire.Held
	live *live.Subscription
	pin  string
	// askedIn is the change that still waits for its first result.
	askedIn *change
}

// change is one ModifyQuerySet.
type change struct {
	unanswered int
	removed    []int64
}

func (sub *subscription) answered() {
	if sub.askedIn != nil {
		sub.askedIn.unanswered--
		sub.askedIn = nil
	}
}

func (q *querySet) modify(message wire.QuerySetChange, request func(wire.Add) live.Request) {
	if q.byID == nil {
		q.byID = map[int64]*subscription{}
	}
	c := &change{unanswered: len(message.Add), removed: message.Remove}
	q.changes = append(q.changes, c)
	// Old subscriptions end last, so that what they share with new ones stays live.
	var ended []*live.Subscription
	for _, add := range message.Add {
		sub := q.byID[add.QueryID]
		if sub == nil {
			sub = &subscription{held: wire.Held{QueryID: add.QueryID}}
			q.byID[add.QueryID] = sub
		} else {
			sub.answered()
			ended = append(ended, sub.live)
		}
		r := request(add)
		if r.Pin = sub.pin; add.Pin != nil {
			r.Pin = *add.Pin
		}
		sub.held.Ask(add.ResultHash)
		sub.live, sub.askedIn = q.watcher.Add(r, sub), c
	}
	if len(ended) > 0 {
		q.watcher.Restart()
	}
	for _, id := range message.Remove {
		if sub := q.byID[id]; sub != nil {
			sub.answered()
			ended, sub.live = append(ended, sub.live), nil
			delete(q.byID, id)
		}
	}
	if len(ended) > 0 {
		q.watcher.Remove(ended...)
	}
}

// step tells the client of a batch.
func (q *querySet) step(out *Scratch, batch live.Batch, tellTS bool) {
	for _, update := range batch.Updates {
		if sub := update.Subscription.Tag.(*subscription); sub.live == update.Subscription {
			sub.answered()
		}
	}
	t := &out.transition
	t.Begin(&q.chain)
	end := wire.Version{QuerySet: q.chain.Version.QuerySet, TS: batch.TS}
	for ; len(q.changes) > 0 && q.changes[0].unanswered == 0; q.changes = q.changes[1:] {
		end.QuerySet++
		for _, id := range q.changes[0].removed {
			t.Remove(id)
		}
	}
	if len(q.changes) == 0 {
		q.changes = nil
	}
	for _, update := range batch.Updates {
		if sub := update.Subscription.Tag.(*subscription); sub.live == update.Subscription {
			t.Update(&sub.held, update.Version, update.Pin)
			sub.pin = update.Pin
		}
	}
	t.Finish(&out.Frames, end, tellTS)
}

func (q *querySet) close() {
	subs := make([]*live.Subscription, 0, len(q.byID))
	for _, sub := range q.byID {
		subs = append(subs, sub.live)
	}
	q.byID = nil
	q.watcher.Remove(subs...)
}
