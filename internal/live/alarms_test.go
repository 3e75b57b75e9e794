package live_test

import (
	"testing"
	"time"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/internal/live"
)

func TestPassedWakesOnce(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		start := time.Now()
		f.query = func(q *eddy.Reader, after string) (any, error) {
			d, err := time.ParseDuration(after)
			return q.Passed(start.Add(d)), err
		}
		late, early := f.subscribe("1h"), f.subscribe("1s")
		time.Sleep(time.Second - 1)
		early.saw("false")
		time.Sleep(time.Nanosecond)
		early.saw("true")
		time.Sleep(time.Hour - time.Second - 1)
		late.saw("false")
		time.Sleep(time.Nanosecond)
		late.saw("true")
		time.Sleep(time.Hour)
		f.ran(4)
		for _, q := range f.hub.Queries() {
			f.equal("counts", q.Counts, live.Counts{Rerun: 1})
		}
	})
}

func TestNowWakesAtEachTick(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = func(q *eddy.Reader, _ string) (any, error) {
			_, err := f.count(q, "a")
			return q.Now(time.Minute).Minute(), err
		}
		time.Sleep(90 * time.Second) // an idle clock must not stand still
		c := f.subscribe("")
		f.send("a", "x")
		time.Sleep(2 * time.Minute)
		c.saw("1", "2", "3")
		f.equal("the commit's counts", f.hub.Commits()[0].Tables[0].Counts, live.Counts{Matched: 1, Rerun: 1, Suppressed: 1})
	})
}

func TestMomentThatComesDuringARun(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		due := time.Now().Add(time.Second)
		f.query = func(q *eddy.Reader, _ string) (any, error) {
			pause(q, 2*time.Second)
			return q.Passed(due), nil
		}
		c := f.subscribe("")
		time.Sleep(4 * time.Second)
		c.saw("false", "true")
	})
}
