package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/eddy/eddy/client"
	"github.com/eddy/eddy/eddytype"
)

func TestOwnWriteIsShownWhenCallReturns(t *testing.T) {
	overBoth(t, func(t *testing.T, s *site) {
		c := s.plain()
		var callers sync.WaitGroup
		for i := range 8 {
			callers.Go(func() {
				room := Room{strconv.Itoa(i)}
				sub := count.Subscribe(c, room)
				defer sub.Close()
				for want := 1; want <= 20; want++ {
					if _, err := send.Call(s.ctx, c, Message{Room: room.Room}); err != nil {
						t.Error(err)
						return
					}
					live, errLive := sub.Next(s.ctx)
					once, errOnce := count.Call(s.ctx, c, room)
					if live != want || once != want {
						t.Errorf("after write %d the subscription shows %d (%v) and a query %d (%v)", want, live, errLive, once, errOnce)
						return
					}
				}
			})
		}
		callers.Wait()
	})
}

func TestResultsOfOneStepAppearTogether(t *testing.T) {
	overBoth(t, func(t *testing.T, s *site) {
		const writes = 100
		c, writer := s.plain(), s.plain()
		rows, total := list.Subscribe(c, inLobby), count.Subscribe(c, inLobby)
		shown, counted := next(s, rows), next(s, total)
		var writing sync.WaitGroup
		defer writing.Wait()
		writing.Go(func() {
			for range writes {
				if _, err := send.Call(s.ctx, writer, Message{Room: lobby}); err != nil {
					t.Error(err)
				}
			}
		})
		for len(shown) < writes {
			shown = next(s, rows)
			if counted = now(s, total, counted); counted < len(shown) {
				t.Fatalf("the list had %d rows, and after that the count was %d", len(shown), counted)
			}
		}
	})
}

func TestIdleSubscriptionSkipsToNewest(t *testing.T) {
	overBoth(t, func(t *testing.T, s *site) {
		c := s.plain()
		id := call(s, c, send, Message{Room: lobby, Body: "start"})
		idle, busy := list.Subscribe(c, inLobby), list.Subscribe(c, inLobby)
		wantBodies(t, next(s, idle), "start")
		for i := range 50 {
			call(s, c, edit, row(id, strconv.Itoa(i)))
			wantBodies(t, next(s, busy), strconv.Itoa(i))
		}
		wantBodies(t, next(s, idle), "49")

		call(s, c, edit, row(id, "there"))
		call(s, c, edit, row(id, "49"))
		if rows := now(s, idle, nil); rows != nil {
			t.Errorf("an equal result came again: %v", rows)
		}
	})
}

func TestErrors(t *testing.T) {
	overBoth(t, func(t *testing.T, s *site) {
		c := s.plain()
		_, err := refuse.Call(s.ctx, c, None{})
		want := &eddytype.Error{Code: "ROOM_FULL", Message: "the room is full", Data: map[string]any{"seats": 8.0}}
		if !reflect.DeepEqual(err, error(want)) {
			t.Errorf("got %#v, want %#v", err, want)
		}
		_, err = client.Query[None, None]("nothing").Call(s.ctx, c, None{})
		wantCode(t, err, eddytype.CodeFunctionNotFound)
		_, err = client.Mutation[None, None]("\xff").Call(s.ctx, c, None{})
		wantCode(t, err, eddytype.CodeInvalidArguments)
		_, err = list.Subscribe(c, Room{"\xff"}).Next(s.ctx)
		wantCode(t, err, eddytype.CodeInvalidArguments)
		if _, err = client.Query[Room, string]("count").Call(s.ctx, c, inLobby); err == nil || !strings.Contains(err.Error(), "want a string") {
			t.Errorf("a number was taken for a string: %v", err)
		}

		sub := first.Subscribe(c, inLobby)
		_, err = sub.Next(s.ctx)
		wantCode(t, err, eddytype.CodeNotFound)
		call(s, c, send, Message{Room: lobby, Body: "here"})
		if got := next(s, sub); got != "here" {
			t.Errorf("the query recovered with %q", got)
		}
	})
}

func TestCloseEndsWhatWaits(t *testing.T) {
	s := newSite(t, "loopback")
	c := s.client(func(context.Context) (client.Conn, error) { return nil, errDown }, client.Options{})
	closed, open := list.Subscribe(c, inLobby), list.Subscribe(c, inLobby)
	go closed.Close()
	if _, err := closed.Next(s.ctx); !errors.Is(err, client.ErrSubscriptionClosed) {
		t.Errorf("got %v from a closed subscription", err)
	}
	waits := []func() error{
		func() error { _, err := open.Next(s.ctx); return err },
		func() error { _, err := list.Call(s.ctx, c, inLobby); return err },
		func() error { _, err := send.Call(s.ctx, c, Message{}); return err },
		func() error { _, err := shout.Call(s.ctx, c, Message{}); return err },
		func() error { _, err := client.Topic[int]("t").Listen(c).Next(s.ctx); return err },
	}
	ended := make(chan error)
	for _, wait := range waits {
		go func() { ended <- wait() }()
	}
	c.Close()
	for _, wait := range waits {
		wantCode(t, <-ended, client.CodeClosed)
		defer func() { wantCode(t, wait(), client.CodeClosed) }()
	}
	if state := c.State(); state.Status != client.Closed {
		t.Errorf("the state is %+v", state)
	}
}

func TestMessageOverTheLimitFailsOnlyItsCall(t *testing.T) {
	s := newSite(t, "websocket", func(s *site) { s.opts.Limits.MessageBytes = 2000 })
	c, tap := s.tapped(client.Options{})
	// Together these are too large for one message, which each reconnect must cope with.
	var subs []*client.Subscription[int]
	for i := range 40 {
		subs = append(subs, count.Subscribe(c, Room{strconv.Itoa(i)}))
		next(s, subs[i])
	}
	for _, size := range []int{3000, 8 << 20} {
		huge := strings.Repeat("x", size)
		_, err := send.Call(s.ctx, c, Message{Body: huge})
		wantCode(t, err, eddytype.CodeLimit)
		_, err = list.Call(s.ctx, c, Room{huge})
		wantCode(t, err, eddytype.CodeLimit)
		tap.away(s, c, func() {})
	}
	call(s, c, send, Message{Room: "9"})
	if got := next(s, subs[9]); got != 1 {
		t.Errorf("the count is %d", got)
	}

	huge := strings.Repeat("x", 3000)
	_, err := shout.Call(s.ctx, s.plain(), Message{Body: huge})
	wantCode(t, err, eddytype.CodeLimit)
	_, err = client.Topic[int](huge).Listen(s.plain()).Next(s.ctx)
	wantCode(t, err, eddytype.CodeLimit)
}

func TestTooManySubscriptionsFailOnlyTheNewOnes(t *testing.T) {
	s := newSite(t, "websocket", func(s *site) { s.opts.Limits.Subscriptions = 2 })
	c, tap := s.tapped(client.Options{})
	old := count.Subscribe(c, inLobby)
	next(s, old)
	var subs []*client.Subscription[int]
	var listener *client.Listener[int]
	tap.away(s, c, func() {
		for i := range 8 {
			subs = append(subs, count.Subscribe(c, Room{strconv.Itoa(i)}))
			listener = client.Topic[int](strconv.Itoa(i)).Listen(c)
		}
	})
	_, err := subs[7].Next(s.ctx)
	wantCode(t, err, eddytype.CodeLimit)
	_, err = listener.Next(s.ctx)
	wantCode(t, err, eddytype.CodeLimit)
	call(s, c, send, Message{Room: lobby})
	if n := next(s, old); n != 1 {
		t.Errorf("the count is %d", n)
	}
}

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"http://example.com":               "ws://example.com/api/sync",
		"https://example.com/":             "wss://example.com/api/sync",
		"ws://example.com:81/api/sync":     "ws://example.com:81/api/sync",
		"WSS://example.com/a%20b/api/sync": "wss://example.com/a%20b/api/sync",
		"https://example.com/db?tenant=1":  "wss://example.com/db/api/sync?tenant=1",
		"example.com:80":                   "",
		"http://":                          "",
		"ftp://example.com":                "",
		"http://ann:secret@example.com":    "",
	} {
		if got, err := client.SyncURL(address); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q and %v, want %q", address, got, err, want)
		}
	}
}

func TestTLS(t *testing.T) {
	s := newSite(t, "loopback")
	web := httptest.NewUnstartedServer(s.server.Load())
	web.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.StartTLS()
	defer web.Close()
	open := func(config *tls.Config) *client.Client {
		c, err := client.Open(web.URL, client.Options{TLS: config})
		s.must(err)
		t.Cleanup(c.Close)
		return c
	}
	state := s.until(open(nil), func(state client.State) bool { return state.Status != client.Connecting })
	if _, ok := errors.AsType[*tls.CertificateVerificationError](state.Err); !ok {
		t.Errorf("with an unknown certificate the state is %+v", state)
	}
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	call(s, open(&tls.Config{RootCAs: roots}), count, inLobby)
}
