package client_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eddy/eddy/client"
)

func TestDeadLinkIsNoticedAndAQuietOneKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, "loopback")
		s.ctx = t.Context()
		c, tap := s.tapped(client.Options{})
		sub := count.Subscribe(c, inLobby)
		next(s, sub)
		time.Sleep(10 * time.Minute)
		synctest.Wait()
		if tap.dials != 1 {
			t.Fatalf("a quiet link was dialled %d times", tap.dials)
		}

		tap.with(func() { tap.spoil = func(string) string { return "" } })
		call(s, s.plain(), send, Message{Room: lobby})
		died := time.Now()
		state := s.until(c, func(state client.State) bool { return state.Status == client.Offline })
		if !strings.Contains(state.Err.Error(), "silent") || time.Since(died) > 75*time.Second {
			t.Errorf("after %v the state is %+v", time.Since(died), state)
		}
		tap.with(func() { tap.spoil = nil })
		if n := next(s, sub); n != 1 {
			t.Errorf("the count is %d", n)
		}
	})
}

func TestBackoffGrowsWithJitter(t *testing.T) {
	for failures, most := range map[int]time.Duration{0: 300 * time.Millisecond, 3: 2400 * time.Millisecond, 7: 30 * time.Second, 1000: 30 * time.Second} {
		seen := map[time.Duration]bool{}
		for range 20 {
			pause := client.Backoff(failures)
			if seen[pause] = true; pause < most/2 || pause > most {
				t.Errorf("after %d failures the pause is %v", failures, pause)
			}
		}
		if len(seen) == 1 {
			t.Errorf("after %d failures there is no jitter", failures)
		}
	}
}
