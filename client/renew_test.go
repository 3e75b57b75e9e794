package client_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eddy/eddy/client"
)

func TestTokenIsRenewedOnTheOpenConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, "loopback")
		var renewals atomic.Int64
		c, tap := s.tapped(client.Options{Auth: client.Auth{Subject: "ann", Token: func(_ context.Context, refresh bool) (string, error) {
			if refresh && renewals.Add(1) == 2 {
				return "", errors.New("the issuer is down")
			}
			return "ann 8s", nil
		}}})
		sub := list.Subscribe(c, inLobby)
		for n := 1; n <= 25; n++ {
			call(s, c, send, Message{Room: lobby})
			if rows := next(s, sub); len(rows) != n || rows[n-1].Author != "ann" {
				t.Fatalf("write %d shows as %+v", n, rows)
			}
			time.Sleep(time.Second)
		}
		if refusals, _ := tap.count("AuthError"); refusals != 0 || tap.dials != 1 || renewals.Load() != 4 {
			t.Errorf("%d refusals, %d connections and %d renewals", refusals, tap.dials, renewals.Load())
		}
	})
}

func TestRenewedTokenOfAnotherUserShowsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, "loopback")
		c := s.client(s.dial, withTokens("ann", func(refresh bool) string {
			if refresh {
				return "bob"
			}
			return "ann 8s"
		}))
		sub := whoami.Subscribe(c, None{})
		next(s, sub)
		wantCode(t, s.until(c, func(state client.State) bool { return state.Err != nil }).Err, client.CodeWrongUser)
		if who := now(s, sub, "ann"); who != "ann" {
			t.Errorf("the result of %q was shown", who)
		}
	})
}

func TestMutationIsGivenUpOnceTheServerMayHaveForgottenIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, "loopback")
		back := time.Now().Add(61 * 24 * time.Hour)
		tap := &tap{dial: s.dial}
		tap.spoilOnce("MutationResponse", func(string) string { tap.lost = tap.conn; return "" })
		c := s.client(func(ctx context.Context) (client.Conn, error) {
			if tap.dials > 0 {
				s.stop() // or its timers would tick through all those days
				time.Sleep(time.Until(back))
				s.start()
			}
			return tap.Dial(context.WithoutCancel(ctx))
		}, client.Options{})
		_, err := send.Call(t.Context(), c, Message{Room: lobby})
		wantCode(t, err, client.CodeExpired)
	})
}
