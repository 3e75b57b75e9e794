package eddy_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/wire"
)

// modelClient acts at random, and notes all that it is shown.
type modelClient struct {
	*model
	dice    modelDice
	name    string
	subject string
	subs    map[int64]*modelSubscription
	lastID  int64
	ts      int64
	seen    []modelSighting
}

// modelSubscription is a query for as long as its page, if it has one, must keep its end.
type modelSubscription struct {
	query int
	// since is a timestamp that is no later than the first run.
	since int64
	// shown is the latest result as JSON, or empty before the first.
	shown value.JSON
	// ends are the ends of a page that agree with all that it has shown.
	ends []naiveEnd
}

type modelSighting struct {
	sub   *modelSubscription
	ts    int64
	shown value.JSON
}

// modelLink is a client's way to the database.
type modelLink interface {
	modify(add, remove []int64)
	// disturb does something that only this kind of link can.
	disturb()
	// listen takes steps until stop is ready.
	listen(stop <-chan time.Time)
	close()
}

func (c *modelClient) act(link modelLink) {
	switch d, kind := c.dice, c.dice.IntN(20); {
	case kind < 3 || len(c.subs) == 0:
		ids := slices.Sorted(maps.Keys(c.subs))
		var add []int64
		for range d.IntN(5) {
			c.lastID++
			add, c.subs[c.lastID] = append(add, c.lastID), &modelSubscription{query: d.IntN(len(c.queries)), since: c.ts}
		}
		remove := drawSome(d, d.IntN(1+len(ids)/2), ids)
		link.modify(add, remove)
		for _, id := range remove {
			delete(c.subs, id)
		}
	case kind < 10:
		link.disturb()
	case kind == 10: // reads nothing for a while
		time.Sleep(time.Duration(d.IntN(15)) * time.Millisecond)
	default:
		c.write(c.drawWrite(d))
	}
	if !c.dice.oneIn(3) {
		link.listen(time.After(time.Duration(c.dice.IntN(4)) * time.Millisecond))
	}
}

func (c *modelClient) show(id int64, root result.Node, err error) {
	if sub := c.subs[id]; sub != nil && err != nil {
		sub.shown = value.String(modelFailure(err))
	} else if sub != nil {
		sub.shown = result.JSON(root)
	}
}

// stepped notes that all the client's results stand at ts.
func (c *modelClient) stepped(ts int64) {
	if ts < c.ts {
		c.t.Errorf("%s went back from %d to %d", c.name, c.ts, ts)
	}
	c.ts = ts
	for _, sub := range c.subs {
		if sub.shown != "" {
			c.seen = append(c.seen, modelSighting{sub, ts, sub.shown})
		}
	}
}

func (c *modelClient) args(id int64) value.JSON {
	return value.JSON(fmt.Sprintf(`{"N":%d}`, c.subs[id].query))
}

// modelWire is a session over a loopback connection.
type modelWire struct {
	*modelClient
	features wire.Features
	conn     wire.Conn
	incoming chan *wire.ServerMessage
	mirror   wire.Mirror
	// sent counts changes to the query set, and resync is the last that asked for all of it.
	sent, resync int64
	pending      int
	// owed is the latest timestamp in a response.
	owed int64
}

func (w *modelWire) connect() {
	conn, err := w.server.Dial(w.t.Context())
	w.must(err)
	incoming := make(chan *wire.ServerMessage)
	go func() {
		defer close(incoming)
		for conn.Read(func(text []byte) {
			message, err := wire.Parse[wire.ServerMessage](text)
			w.must(err)
			incoming <- message
		}) == nil {
			continue
		}
	}()
	w.conn, w.incoming, w.sent, w.resync, w.owed = conn, incoming, 1, 1, 0
	w.send(wire.TypeConnect, w.features)
	w.send(wire.TypeModifyQuerySet, w.mirror.Reconnect())
}

func (w *modelWire) send(messageType string, body any) {
	message, err := wire.Encode(messageType, body)
	w.must(err)
	w.must(w.conn.Write(message))
}

func (w *modelWire) modify(add, remove []int64) {
	change := wire.QuerySetChange{Remove: remove}
	for _, id := range add {
		change.Add = append(change.Add, wire.Add{QueryID: id, Function: "query", Args: w.args(id)})
	}
	w.sent++
	w.send(wire.TypeModifyQuerySet, w.mirror.Modify(change))
}

func (w *modelWire) disturb() {
	switch w.dice.IntN(7) {
	case 0:
		w.sent++
		w.resync = w.sent
		w.send(wire.TypeModifyQuerySet, w.mirror.Resync())
	case 1:
		w.close()
		time.Sleep(time.Duration(w.dice.IntN(6)) * time.Millisecond)
		for id, sub := range w.subs {
			// Only a client that takes patches is told its pins.
			if !w.features.Patches || w.mirror.Get(id).Root == nil {
				w.subs[id] = &modelSubscription{query: sub.query, since: w.ts}
			}
		}
		w.connect()
	default:
		args, err := value.Encode(w.drawWrite(w.dice))
		w.must(err)
		w.pending++
		w.send(wire.TypeMutation, wire.Call{RequestID: "r", Function: "write", Args: args})
	}
}

func (w *modelWire) listen(stop <-chan time.Time) {
	for {
		select {
		case message := <-w.incoming:
			w.receive(message)
		case <-stop:
			return
		}
	}
}

func (w *modelWire) receive(message *wire.ServerMessage) {
	if message == nil {
		w.must(fmt.Errorf("the server dropped %s", w.name))
	}
	if message.Type == wire.TypeMutationResponse {
		if !message.Success {
			w.must(message.Err())
		}
		if w.committed(message.TS, message.Value) && w.ts >= message.TS {
			w.t.Errorf("%s was at %d before it heard of its write at %d", w.name, w.ts, message.TS)
		}
		w.pending, w.owed = w.pending-1, message.TS
		return
	}
	changed, err := w.mirror.Apply(message)
	w.must(err)
	for _, id := range changed {
		w.show(id, w.mirror.Get(id).Root, w.mirror.Get(id).Err)
	}
	if w.mirror.Version.QuerySet >= w.resync {
		w.stepped(w.mirror.Version.TS)
	}
}

// close first waits for responses, since the model must learn of every write.
func (w *modelWire) close() {
	for w.pending > 0 {
		w.receive(<-w.incoming)
	}
	w.must(w.conn.Close())
	for range w.incoming {
		continue
	}
}

// modelWatcher follows queries in process, as a user.
type modelWatcher struct {
	*modelClient
	watcher *live.Watcher
	woken   chan struct{}
	live    map[int64]*live.Subscription
}

func newModelWatcher(c *modelClient) *modelWatcher {
	w := &modelWatcher{modelClient: c, woken: make(chan struct{}, 1), live: map[int64]*live.Subscription{}}
	w.watcher = c.engine.NewWatcher(func() {
		select {
		case w.woken <- struct{}{}:
		default:
		}
	})
	return w
}

func (w *modelWatcher) modify(add, remove []int64) {
	caller, err := live.NewCaller(eddy.Identity{Subject: w.subject})
	w.must(err)
	for _, id := range add {
		w.live[id] = w.watcher.Add(w.engine.Request("query", w.args(id), caller), id)
	}
	for _, id := range remove {
		w.watcher.Remove(w.live[id])
		delete(w.live, id)
	}
}

func (w *modelWatcher) disturb() { w.write(w.drawWrite(w.dice)) }

func (w *modelWatcher) listen(stop <-chan time.Time) {
	for {
		select {
		case <-w.woken:
		case <-stop:
			return
		}
		batch, ready, err := w.watcher.Next(nil)
		w.must(err)
		for _, update := range batch.Updates {
			w.show(update.Subscription.Tag.(int64), update.Version.Root, update.Version.Err)
		}
		if ready {
			w.stepped(batch.TS)
		}
	}
}

func (w *modelWatcher) close() { w.watcher.Remove(slices.Collect(maps.Values(w.live))...) }
