package engine_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/engine"
)

// withDiary declares a mutation that writes a memo of its argument and its caller.
func (o *office) withDiary(opts ...eddy.FuncOption) eddy.MutationFunc[string, eddy.ID[memo]] {
	return eddy.Mutation(o.app, "note", func(tx *eddy.Writer, text string) (eddy.ID[memo], error) {
		id, err := o.memos.Insert(tx, memo{Text: text + tx.Identity().Subject})
		if text == "fail" {
			err = errors.New("failed on purpose")
		}
		return id, err
	}, opts...)
}

func (o *office) memosAfter(t *testing.T, wait time.Duration) []memo {
	time.Sleep(wait)
	synctest.Wait()
	return eddytest.Call(t, o.db, o.list, eddy.None{}).Value()
}

func (o *office) jobs(t *testing.T) []engine.JobReport {
	e, _ := engine.Of(o.db)
	jobs, err := e.Jobs(t.Context(), 100)
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

func (o *office) openDir(t *testing.T, dir string) {
	t.Helper()
	db, err := o.app.Open(eddy.Options{Dir: dir, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	o.db = db
	t.Cleanup(func() { o.close(t) })
}

func (o *office) close(t *testing.T) {
	if err := o.db.Close(); err != nil {
		t.Error(err)
	}
}

func TestJobsRunOnceAndOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOffice()
		note := o.withDiary(eddy.Internal)
		o.db = eddytest.Open(t, o.app)
		var cancelled eddy.JobID
		o.must(t, o.as("u"), func(tx *eddy.Writer) (err error) {
			_, errNow := note.Schedule(tx, time.Time{}, "now by ")
			_, errLater := note.Schedule(tx, time.Now().Add(time.Minute), "later by ")
			cancelled, err = note.Schedule(tx, time.Now().Add(time.Minute), "cancelled")
			return errors.Join(errNow, errLater, err)
		})
		_ = o.try(t, o.db, func(tx *eddy.Writer) error {
			_, err := note.Schedule(tx, time.Time{}, "rolled back")
			return errors.Join(err, eddy.ErrForbidden)
		})
		for _, want := range []bool{true, false} {
			o.must(t, o.db, func(tx *eddy.Writer) error {
				found, err := cancelled.Cancel(tx)
				if found != want {
					t.Errorf("Cancel reported %t, want %t", found, want)
				}
				return err
			})
		}
		wantTexts(t, o.memosAfter(t, 59*time.Second), "now by u")
		wantTexts(t, o.memosAfter(t, 2*time.Second), "now by u", "later by u")
		if jobs := o.jobs(t); len(jobs) > 0 {
			t.Errorf("left over: %+v", jobs)
		}
	})
}

func TestFailedJobsBackOffAndGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOffice()
		note := o.withDiary(eddy.Attempts(2))
		start := time.Now()
		var tries []time.Duration
		flaky := eddy.Action(o.app, "flaky", func(*eddy.Actor, eddy.None) (eddy.None, error) {
			if tries = append(tries, time.Since(start).Round(time.Second)); len(tries) < 4 {
				panic("not yet")
			}
			return eddy.None{}, nil
		})
		o.db = eddytest.Open(t, o.app)
		o.must(t, o.db, func(tx *eddy.Writer) error {
			_, errNote := note.Schedule(tx, start, "fail")
			_, err := flaky.Schedule(tx, start, eddy.None{})
			return errors.Join(errNote, err)
		})
		wantTexts(t, o.memosAfter(t, time.Minute))
		if want := []time.Duration{0, time.Second, 3 * time.Second, 7 * time.Second}; !slices.Equal(tries, want) {
			t.Errorf("tried at %v, want %v", tries, want)
		}
		if jobs := o.jobs(t); len(jobs) != 1 || !jobs[0].GaveUp || jobs[0].Attempts != 2 || jobs[0].Error != "failed on purpose" {
			t.Errorf("got %+v, want the one that gave up", jobs)
		}
	})
}

func TestLongActionKeepsItsJobUntilCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOffice()
		var started, stopped atomic.Int32
		long := eddy.Action(o.app, "long", func(a *eddy.Actor, _ eddy.None) (eddy.None, error) {
			started.Add(1)
			defer stopped.Add(1)
			<-a.Context().Done()
			return eddy.None{}, a.Context().Err()
		})
		o.db = eddytest.Open(t, o.app)
		var id eddy.JobID
		o.must(t, o.db, func(tx *eddy.Writer) (err error) {
			id, err = long.Schedule(tx, time.Time{}, eddy.None{})
			return err
		})
		time.Sleep(2 * time.Minute)
		o.must(t, o.db, func(tx *eddy.Writer) error {
			_, err := id.Cancel(tx)
			return err
		})
		time.Sleep(time.Minute)
		if started.Load() != 1 || stopped.Load() != 1 {
			t.Errorf("started %d times and stopped %d times, want once each", started.Load(), stopped.Load())
		}

		_, err := long.Call(t.Context(), o.db, eddy.None{})
		wantCode(t, err, eddytype.CodeTimeout)
	})
}

func TestCron(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOffice()
		o.withDiary().Cron("tick", "*/10 * * * *", "tick")
		o.db = eddytest.Open(t, o.app)
		wantTexts(t, o.memosAfter(t, 25*time.Minute), "tick", "tick")
	})
	for _, schedule := range []string{"", "every day", "CRON_TZ=UTC", "0 0 30 2 *"} {
		o := newOffice()
		o.withDiary().Cron("tick", schedule, "")
		if _, err := o.app.Open(eddy.Options{InMemory: true}); err == nil || !strings.Contains(err.Error(), `cron job "tick"`) {
			t.Errorf("%q: got %v", schedule, err)
		}
	}
}

func TestJobsOutliveRestarts(t *testing.T) {
	const jobs = 300
	o, dir := newOffice(), t.TempDir()
	note := o.withDiary()
	o.openDir(t, dir)
	o.must(t, o.db, func(tx *eddy.Writer) (err error) {
		for i := 0; i < jobs && err == nil; i++ {
			_, err = note.Schedule(tx, time.Time{}, "")
		}
		return err
	})
	for range 3 {
		o.close(t) // in the middle of them
		o.openDir(t, dir)
	}
	memos := eddytest.Subscribe(t, o.db, o.list, eddy.None{})
	done := 0
	for done < jobs {
		done = len(memos.Next().Value())
	}
	if left := o.jobs(t); done != jobs || len(left) > 0 {
		t.Errorf("%d took effect and %d are left, want %d and none", done, len(left), jobs)
	}
}

func TestSignalsWakeTheirKeyAtCommit(t *testing.T) {
	o := newOffice()
	signal := eddy.NewSignal(o.app, "files")
	var outside atomic.Int64
	read := eddy.Query(o.app, "read", func(q *eddy.Reader, key string) (int64, error) {
		signal.Watch(q, key)
		return outside.Load(), nil
	})
	o.db = eddytest.Open(t, o.app)
	a := eddytest.Subscribe(t, o.db, read, "a")
	a.Next()
	outside.Store(1)
	o.must(t, o.db, func(tx *eddy.Writer) error { return signal.Bump(tx, "b") })
	_ = o.try(t, o.db, func(tx *eddy.Writer) error { return errors.Join(signal.Bump(tx, "a"), context.Canceled) })
	if got := eddytest.Subscribe(t, o.db, read, "a").Next(); got != 0 {
		t.Errorf("got %d, but nothing should have run the query again", got)
	}
	for want := range int64(2) {
		outside.Store(want + 2)
		o.must(t, o.db, func(tx *eddy.Writer) error { return signal.Bump(tx, "a") })
		if got := a.Next(); got != want+2 {
			t.Errorf("got %d, want %d", got, want+2)
		}
	}
}
