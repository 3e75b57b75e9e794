package session

import (
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/wire"
)

// watch is the encoding of a session that has one query and takes no messages.
type watch struct {
	native
	last *result.Version
}

// Watch returns a session that sends each result of one query whole. It ends when grant expires.
func Watch(host *Host, link Link, grant Grant, function string, args value.JSON) *Session {
	s := newSession(host, link, new(watch))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.become(grant)
	s.enqueue(&modification{Add: []wire.Add{{Function: function, Args: args}}})
	return s
}

func (w *watch) step(out *Scratch, step step) {
	for _, update := range step.updates {
		if next := update.Version; w.last == nil || !wire.Equal(w.last, next) && !wire.SameFailure(w.last, next) {
			out.Frames.Whole(next, step.ts)
		}
		w.last = update.Version
	}
}

func (*watch) tokenRefused(out *Scratch, why wire.Failure, _ bool) error {
	out.Frames.Failure(why)
	return ErrEnded
}
