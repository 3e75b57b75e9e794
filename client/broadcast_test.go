package client_test

import (
	"errors"
	"testing"

	"github.com/eddy/eddy/client"
	"github.com/eddy/eddy/eddytype"
)

func TestBroadcasts(t *testing.T) {
	const cursors = client.Topic[int]("cursors")
	overBoth(t, func(t *testing.T, s *site) {
		ann := s.client(s.dial, as("ann"))
		c, tap := s.tapped(client.Options{})
		listener, idle := cursors.Listen(c), cursors.Listen(c)
		caughtUp(s, ann)
		for event := range 2 {
			caughtUp(s, c)
			s.must(client.Topic[string](cursors).Broadcast(ann, "no int"))
			s.must(client.Topic[int]("other").Broadcast(ann, -1))
			s.must(cursors.Broadcast(ann, event))
			if got, err := listener.Next(s.ctx); err != nil || got != (client.Broadcast[int]{Event: event, Sender: "ann"}) {
				t.Fatalf("got %+v and %v", got, err)
			}
			tap.away(s, c, func() {})
		}
		idle.Close()
		if _, err := idle.Next(s.ctx); !errors.Is(err, client.ErrSubscriptionClosed) {
			t.Errorf("got %v from a closed listener", err)
		}

		caughtUp(s, c)
		s.must(cursors.Broadcast(c, 1))
		caughtUp(s, c)
		wantCode(t, cursors.Broadcast(c, 2), eddytype.CodeForbidden)
	})
}
