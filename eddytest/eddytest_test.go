package eddytest_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
)

type Seat struct{ eddy.Doc[Seat] }

var (
	app   = eddy.New()
	seats = eddy.NewTable[Seat](app, "seats")
	book  = eddy.Mutation(app, "book", seats.Insert)
	free  = eddy.Query(app, "free", func(q *eddy.Reader, total int) (int, error) {
		taken, err := seats.All().Count().Read(q)
		if taken > total {
			return 0, eddy.Errorf("OVERBOOKED", "overbooked")
		}
		return total - taken, err
	})
)

func Example() {
	asTest(func(t testing.TB) {
		db := eddytest.Open(t, app)
		live := eddytest.Subscribe(t, db, free, 2)
		fmt.Println(live.Next())

		eddytest.Call(t, db, book, Seat{})
		eddytest.Call(t, db.As(eddy.Identity{Subject: "user-1"}), book, Seat{})
		fmt.Println(live.Until(func(n int) bool { return n == 0 }))

		eddytest.Call(t, db, book, Seat{})
		fmt.Println(live.NextError())
	})
	// Output:
	// 2
	// 0
	// overbooked
}

func TestHelpersFailTheTest(t *testing.T) {
	for _, c := range []struct {
		want string
		test func(testing.TB, *eddy.DB)
	}{
		{"free: overbooked", func(t testing.TB, db *eddy.DB) { eddytest.Call(t, db, free, -1) }},
		{"free: overbooked", func(t testing.TB, db *eddy.DB) { eddytest.Subscribe(t, db, free, -1).Next() }},
		{"free: got 1, want an error", func(t testing.TB, db *eddy.DB) { _ = eddytest.Subscribe(t, db, free, 1).NextError() }},
	} {
		if got := asTest(func(t testing.TB) { c.test(t, eddytest.Open(t, app)) }); got != c.want {
			t.Errorf("got the failure %q, want %q", got, c.want)
		}
	}
}

// standIn is as much of a test as the helpers use.
type standIn struct {
	testing.TB
	failure  string
	cleanups []func()
}

func (*standIn) Helper()                  {}
func (*standIn) Context() context.Context { return context.Background() }
func (*standIn) Output() io.Writer        { return io.Discard }
func (s *standIn) Cleanup(f func())       { s.cleanups = append(s.cleanups, f) }

func (s *standIn) Fatalf(format string, args ...any) {
	s.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

// asTest runs test as go test would, and returns its failure.
func asTest(test func(testing.TB)) string {
	s, done := new(standIn), make(chan struct{})
	go func() {
		defer close(done)
		test(s)
	}()
	<-done
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	return s.failure
}
