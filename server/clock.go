package server

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/eddy/eddy/internal/socket"
)

const (
	heartbeat = 30 * time.Second
	// missedBeats is how many pings may go unanswered.
	missedBeats = 2
	// expirySpacing bounds how often all connections are searched for expired tokens.
	// It delays only the notice: a session checks its token before it sends or runs anything.
	expirySpacing = 250 * time.Millisecond
)

// clock gives all of a server's connections their heartbeat and their token's
// expiry, so that none needs a timer of its own.
type clock struct {
	server *Server

	mu           sync.Mutex
	beat, expiry *time.Timer
	// next is when expiry fires, or zero, and last is when it did.
	next, last time.Time
	stopped    bool
	// midway says that the last tick was the one between two heartbeats. Only tick uses it.
	midway bool
}

func (k *clock) start(s *Server) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.server = s
	k.beat = time.AfterFunc(heartbeat/2, k.tick)
}

func (k *clock) stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stopped = true
	if k.beat.Stop(); k.expiry != nil {
		k.expiry.Stop()
	}
}

func (k *clock) beatAll() {
	for _, c := range k.server.all() {
		c.beat()
	}
	k.server.host.Tidy()
}

func (k *clock) tick() {
	if k.midway = !k.midway; k.midway {
		for _, c := range k.server.all() {
			c.session.HalfBeat()
		}
	} else {
		k.beatAll()
	}
	k.server.moments.tidy()
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.stopped {
		k.beat.Reset(heartbeat / 2)
	}
}

// expiring makes sure that the connections are searched at t.
func (k *clock) expiring(t time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if earliest := k.last.Add(expirySpacing); t.Before(earliest) {
		t = earliest
	}
	if k.stopped || !k.next.IsZero() && !t.Before(k.next) {
		return
	}
	if k.next = t; k.expiry != nil {
		k.expiry.Stop()
	}
	k.expiry = time.AfterFunc(time.Until(t), k.expireAll)
}

func (k *clock) expireAll() {
	now := time.Now()
	k.mu.Lock()
	k.next, k.last = time.Time{}, now
	k.mu.Unlock()
	for _, c := range k.server.all() {
		if expiry, ok := c.session.Expiry(); ok && expiry.After(now) {
			k.expiring(expiry)
		} else if ok {
			c.Wake()
		}
	}
}

// pulse is what the heartbeat knows of one connection.
type pulse struct {
	// A beat sets both. due is cleared when the write of its ping begins, and unsent when that ends.
	due, unsent atomic.Bool
	// deaf is set while the server does not read, and so cannot hear an answer.
	deaf atomic.Bool
	// frames counts those read since the last beat.
	frames atomic.Int32
	missed atomic.Int32
}

// beat pings, or closes a connection that has let the last pings go by. Where a
// transport has no answer to a ping, taking it counts as one.
func (c *connection) beat() {
	p := &c.pulse
	answered := !p.unsent.Swap(true)
	switch conn := c.conn.(type) {
	case *loopbackConn:
		answered = true
	case *socket.Conn:
		answered = conn.Heard() || answered && p.deaf.Load()
	}
	if p.frames.Store(0); answered {
		p.missed.Store(0)
	} else if p.missed.Add(1) >= missedBeats {
		c.server.engine.Pool.Go(c.close)
		return
	}
	p.due.Store(true)
	c.session.Beat()
}

func (c *connection) pingIfDue() error {
	if !c.pulse.due.Load() || !c.pulse.due.Swap(false) {
		return nil
	}
	defer c.pulse.unsent.Store(false)
	if conn, ok := c.conn.(interface{ Ping() error }); ok {
		return conn.Ping()
	}
	return nil
}
