package client_test

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

// BenchmarkEdit times one edit, from the call to the return of Next, with the
// database in memory and in the same process.
func BenchmarkEdit(b *testing.B) {
	for _, rows := range []int{100, 10_000} {
		b.Run(fmt.Sprintf("rows=%d", rows), func(b *testing.B) {
			s := newSite(b, "websocket")
			c := s.plain()
			ids := call(s, c, seed, SeedArgs{inLobby, rows})
			sub := list.Subscribe(c, inLobby)
			next(s, sub)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				at, body := i*7919%rows, "edit "+strconv.Itoa(i)
				call(s, c, edit, row(ids[at], body))
				if got := next(s, sub)[at].Body; got != body {
					b.Fatalf("got %q, want %q", got, body)
				}
			}
		})
	}
}

// BenchmarkFirstResult times a subscription to a list that the server has ready.
func BenchmarkFirstResult(b *testing.B) {
	s := newSite(b, "websocket")
	c := s.plain()
	call(s, c, seed, SeedArgs{inLobby, 10_000})
	b.ReportAllocs()
	for b.Loop() {
		sub := list.Subscribe(c, inLobby)
		next(s, sub)
		sub.Close()
	}
}

// BenchmarkMutation times inserts through one client, with the database in memory.
func BenchmarkMutation(b *testing.B) {
	for _, goroutines := range []int{1, 64} {
		b.Run(fmt.Sprintf("goroutines=%d", goroutines), func(b *testing.B) {
			s := newSite(b, "websocket")
			c := s.plain()
			var calls atomic.Int64
			var callers sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for range goroutines {
				callers.Go(func() {
					for calls.Add(1) <= int64(b.N) {
						if _, err := send.Call(s.ctx, c, Message{Room: lobby, Body: "hello"}); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			callers.Wait()
		})
	}
}
