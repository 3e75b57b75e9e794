package client_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/client"
	"github.com/eddy/eddy/eddytype"
)

// caughtUp returns once the client has had the answers to its subscriptions.
func caughtUp(s *site, c *client.Client) {
	s.Helper()
	_, err := first.Call(s.ctx, c, Room{"nowhere"})
	wantCode(s, err, eddytype.CodeNotFound)
}

func TestUnchangedResultsAreNotSentAgain(t *testing.T) {
	for _, transport := range []string{"loopback", "websocket"} {
		t.Run(transport, func(t *testing.T) {
			s := newSite(t, transport, func(s *site) { s.dbOpts = eddy.Options{Dir: t.TempDir()} })
			c, tap := s.tapped(client.Options{})
			ids := call(s, c, seed, SeedArgs{inLobby, 50})
			rows, top := list.Subscribe(c, inLobby), page.Subscribe(c, PageArgs{inLobby, eddytype.PageRequest{PageSize: 5}})
			next(s, rows)
			next(s, top)
			call(s, c, edit, row(ids[7], "patched"))
			call(s, c, send, Message{Room: lobby, Body: "the page grows"})
			next(s, rows)

			for _, meanwhile := range []func(){func() {}, func() { s.stop(); s.start() }} {
				tap.away(s, c, meanwhile)
				caughtUp(s, c)
				unchanged, _ := tap.count("QueryUnchanged")
				if again, _ := tap.count(`"body"`); unchanged != 2 || again != 0 {
					t.Fatalf("%d results were unchanged, and %d rows came again", unchanged, again)
				}
			}
			if got := now(s, rows, nil); got != nil {
				t.Errorf("an unchanged result was shown again")
			}
			call(s, c, edit, row(ids[0], "after"))
			if got := next(s, rows); got[0].Body != "after" || got[7].Body != "patched" || len(next(s, top).Rows) != 6 {
				t.Errorf("got %q", bodies(got))
			}
		})
	}
}

func TestResumeAfterTheReadSetMoved(t *testing.T) {
	overBoth(t, func(t *testing.T, s *site) {
		c, tap := s.tapped(client.Options{})
		pointer := call(s, c, send, Message{Room: "me", Body: "a"})
		call(s, c, send, Message{Room: "b", Body: "old"})
		sub := follow.Subscribe(c, Room{"me"})
		next(s, sub)
		call(s, c, edit, row(pointer, "b"))
		next(s, sub)
		tap.away(s, c, func() { call(s, s.plain(), send, Message{Room: "b", Body: "new"}) })
		if got := next(s, sub); !slices.Equal(got, []string{"old", "new"}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestPagesHoldEachRowOnceAcrossAReconnect(t *testing.T) {
	overBoth(t, func(t *testing.T, s *site) {
		c, tap := s.tapped(client.Options{})
		other := s.plain()
		ids := call(s, c, seed, SeedArgs{inLobby, 15})
		var subs [3]*client.Subscription[eddytype.Page[Message]]
		var pages [3]eddytype.Page[Message]
		request := eddytype.PageRequest{PageSize: 5}
		for i := range subs {
			subs[i] = page.Subscribe(c, PageArgs{inLobby, request})
			pages[i] = next(s, subs[i])
			request.Cursor = pages[i].NextCursor
		}
		churn := func(boundary ID) {
			call(s, other, seed, SeedArgs{inLobby, 3})
			call(s, other, remove, row(boundary, ""))
		}
		check := func() {
			caughtUp(s, c)
			var joined []Message
			for i, sub := range subs {
				pages[i] = now(s, sub, pages[i])
				joined = append(joined, pages[i].Rows...)
			}
			slices.Reverse(joined)
			if want := call(s, other, list, inLobby); !slices.Equal(joined, want) {
				t.Fatalf("the pages hold %q, want %q", bodies(joined), bodies(want))
			}
		}
		churn(ids[10])
		check()
		tap.away(s, c, func() { churn(ids[5]) })
		check()
		churn(ids[9])
		check()
	})
}

func TestResync(t *testing.T) {
	lose := func(string) string { return "" }
	for name, spoil := range map[string]func(string) string{
		"gap":           lose,
		"wrong value":   func(m string) string { return strings.Replace(m, "spoilt", "wrong!", 1) },
		"wrong address": func(m string) string { return strings.Replace(m, `[3,"body"]`, `[300,"body"]`, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, s *site) {
				c, tap := s.tapped(client.Options{})
				other := s.plain()
				ids := call(s, other, seed, SeedArgs{inLobby, 5})
				rows, total := list.Subscribe(c, inLobby), count.Subscribe(c, inLobby)
				next(s, rows)
				next(s, total)
				spoilt := make(chan struct{})
				tap.spoilOnce("spoilt", func(m string) string { close(spoilt); return spoil(m) })
				call(s, other, edit, row(ids[3], "spoilt"))
				<-spoilt
				call(s, other, send, Message{Room: lobby, Body: "next"})

				var got []Message
				for len(got) < 6 {
					if got = next(s, rows); got[3].Body != "spoilt" {
						t.Fatalf("a wrong result was shown: %q", bodies(got))
					}
				}
				if n := now(s, total, 5); n != 6 {
					t.Errorf("the count is %d", n)
				}
				if _, asked := tap.count(`"list"`); asked != 2 || tap.dials != 1 {
					t.Errorf("the list was asked for %d times, on %d connections", asked, tap.dials)
				}
			})
		})
	}
}

// The write is answered, but the step that shows it is lost with the connection.
func TestNoResultFromBeforeAWriteWhileOffline(t *testing.T) {
	overBoth(t, func(t *testing.T, s *site) {
		c, tap := s.tapped(client.Options{})
		sub := list.Subscribe(c, inLobby)
		caughtUp(s, c)
		tap.spoilOnce("mine", func(string) string { tap.cut(); return "" })
		call(s, c, send, Message{Room: lobby, Body: "mine"})
		if rows := now(s, sub, []Message{{}}); len(rows) == 0 {
			t.Fatal("the result from before the write was shown")
		}
		tap.away(s, c, func() {})
		wantBodies(t, next(s, sub), "mine")
	})
}

func TestServerThatLacksOurWriteIsNotShown(t *testing.T) {
	older, newer := newSite(t, "loopback"), newSite(t, "loopback")
	c, tap := newer.tapped(client.Options{})
	call(newer, c, send, Message{Room: lobby})
	tap.away(newer, c, func() { tap.with(func() { tap.dial = older.dial }) })
	sub := count.Subscribe(c, inLobby)
	newer.until(c, func(state client.State) bool { return errors.Is(state.Err, client.ErrBehind) })
	tap.with(func() { tap.dial = newer.dial })
	if n := next(newer, sub); n != 1 {
		t.Errorf("the count is %d", n)
	}
}
