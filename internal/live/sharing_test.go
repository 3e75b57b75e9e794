package live_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/value"
)

func TestOneRunServesAllSubscribers(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = f.count
		var clients []*client
		for i := range 20 {
			clients = append(clients, f.subscribeAs(strconv.Itoa(i), "a"))
		}
		f.ran(1)
		f.send("a", "x", "y")
		f.ran(1)
		f.send("b", "elsewhere")
		f.ran(0)
		for _, c := range clients {
			c.saw("0", "2")
		}
	})
}

func TestEqualResultIsSuppressed(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = func(q *eddy.Reader, room string) (any, error) {
			rows, err := f.byRoom.Eq(room).Collect(q)
			return len(rows), err
		}
		id := f.send("a", "x")[0]
		c := f.subscribe("a")
		f.edit(id, func(m *message) { m.Body = "y" })
		f.ran(2)
		c.saw("1")
		f.equal("counts", f.hub.Queries()[0].Counts, live.Counts{Matched: 1, Rerun: 1, Suppressed: 1})
	})
}

func TestFailedRunRecovers(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = func(q *eddy.Reader, room string) (any, error) {
			first, err := f.byRoom.Eq(room).First(q)
			return first.Body, err
		}
		c := f.subscribe("a")
		f.remove(f.send("a", "x")...)
		f.send("a", "x")
		c.saw(eddytype.CodeNotFound, `"x"`, eddytype.CodeNotFound, `"x"`)
		f.equal("counts", f.hub.Queries()[0].Counts, live.Counts{Matched: 3, Rerun: 3})
	})
}

// guarded lists a room, unless the room "bans" names the caller.
func (f *fixture) guarded(q *eddy.Reader, room string) (any, error) {
	_, err := f.byRoom.Eq("bans").Where(eddy.Eq("body", q.Identity().Subject)).First(q)
	if !errors.Is(err, eddy.ErrNotFound) {
		return nil, eddy.ErrForbidden
	}
	return f.list(q, room)
}

func TestViewBehindAccessCheck(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = f.guarded
		ann, bob := f.subscribeAs("ann", "a"), f.subscribeAs("bob", "a")
		f.ran(2)
		f.equal("views", f.hub.Holdings().Views, 1)
		f.send("a", "x")
		f.ran(0)

		var ban eddy.ID[message]
		f.write(func(tx *eddy.Writer) error {
			_, err := f.messages.Insert(tx, message{Room: "a", Body: "secret"})
			if err == nil {
				ban, err = f.messages.Insert(tx, message{Room: "bans", Body: "bob"})
			}
			return err
		})
		const one, both = `[{"body":"x"}]`, `[{"body":"x"},{"body":"secret"}]`
		ann.saw("[]", one, both)
		bob.saw("[]", one, eddytype.CodeForbidden)
		f.remove(ban)
		ann.saw()
		bob.saw(both)
	})
}

func TestSharingIsDecidedAfterEachRun(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = func(q *eddy.Reader, room string) (any, error) {
			n, err := f.count(q, room)
			if n == 1 {
				return q.Identity().Subject, err
			}
			return n, err
		}
		ann, bob := f.subscribeAs("ann", "a"), f.subscribeAs("bob", "a")
		f.ran(1)
		f.send("a", "private")
		f.ran(2)
		f.send("a", "public")
		f.runs.Store(0)
		f.send("a", "public")
		f.ran(1)
		ann.saw("0", `"ann"`, "2", "3")
		bob.saw("0", `"bob"`, "2", "3")
	})
}

func TestUnreadCountsRunNoFunction(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		// The room "read" holds a marker for each room, and what is newer is unread.
		f.query = func(q *eddy.Reader, _ string) (any, error) {
			markers, err := f.byRoom.Eq("read").Collect(q)
			unread := make([]eddy.View[int], len(markers))
			for i, marker := range markers {
				unread[i] = f.byRoom.Eq(marker.Body).Gt(marker.CreationTime).Count()
			}
			return unread, err
		}
		rooms, want := make([]string, 200), slices.Repeat([]string{"0"}, 200)
		for i := range rooms {
			rooms[i] = strconv.Itoa(i)
		}
		f.send("7", "old")
		f.send("read", rooms...)
		c := f.subscribe("")
		f.ran(1)
		c.saw("[" + strings.Join(want, ",") + "]")
		for _, room := range []int{7, 199, 0} {
			f.send(rooms[room], "new")
			want[room] = "1"
			c.saw("[" + strings.Join(want, ",") + "]")
		}
		f.ran(0)
		f.equal("counts", f.hub.Queries()[0].Counts, live.Counts{Matched: 3, Diffed: 3})
	})
}

func TestCommitReports(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = func(q *eddy.Reader, kind string) (any, error) {
			switch kind {
			case "read":
				return f.lines.List(f.byRoom.Eq("a")).Read(q)
			case "count":
				return f.byRoom.Eq("a").Count(), nil
			}
			return f.list(q, "a")
		}
		f.subscribe("read", "count", "list", "the same list")
		reported := func(want live.TableReport) {
			f.Helper()
			commits := f.hub.Commits()
			want.Table = "messages"
			f.equal("report", *commits[len(commits)-1].Tables[0], want)
		}
		ids := f.send("a", "x", "y")
		reported(live.TableReport{Inserts: 2, Counts: live.Counts{Matched: 3, Diffed: 2, Rerun: 1}})
		f.edit(ids[0], func(m *message) { m.Seen++ })
		reported(live.TableReport{Updates: 1, Counts: live.Counts{Matched: 3, Skipped: 3}})
		f.edit(ids[1], func(m *message) { m.Body = "z" })
		reported(live.TableReport{Updates: 1, Counts: live.Counts{Matched: 3, Skipped: 1, Diffed: 1, Rerun: 1}})
		for _, q := range f.hub.Queries() {
			if q.Args == value.String("list") {
				f.equal("counts", q.Counts, live.Counts{Matched: 3, Skipped: 1, Diffed: 2})
				f.equal("cause", q.Woken, live.Cause{TS: f.hub.Commits()[2].TS, Table: "messages", RowID: string(ids[1])})
				f.equal("reads", fmt.Sprint(len(q.Reads), len(q.ViewReads), q.ViewReads[0].Columns), "0 1 [body]")
			}
		}
		f.remove(f.send("b", "x")...)
		reported(live.TableReport{Deletes: 1})
	})
}

func TestViewThatNeedsTooMuchInOneStepIsBuiltAgain(t *testing.T) {
	withFixture(t, eddy.Limits{}, func(f *fixture) {
		f.query = func(_ *eddy.Reader, room string) (any, error) {
			return f.lines.List(f.byRoom.Eq(room).Where(eddy.Neq("body", "")).Limit(1)), nil
		}
		near := f.send("a", "first", "", "second")
		f.send("a", append(make([]string, f.hub.StepRows), "far")...)
		c := f.subscribe("a")
		f.remove(near[0])
		f.ran(1)
		f.remove(near[2])
		f.ran(1)
		c.saw(`[{"body":"first"}]`, `[{"body":"second"}]`, `[{"body":"far"}]`)
	})
}

func TestViewOverItsLimitFailsAndRecovers(t *testing.T) {
	withFixture(t, eddy.Limits{ReadRows: 2}, func(f *fixture) {
		f.query = f.list
		ids := f.send("a", "x", "y")
		c := f.subscribe("a")
		f.send("a", "z")
		f.remove(ids...)
		c.saw(`[{"body":"x"},{"body":"y"}]`, eddytype.CodeLimit, `[{"body":"z"}]`)
	})
}

func TestSummaryMayCoverMoreRowsThanAFunctionMayRead(t *testing.T) {
	withFixture(t, eddy.Limits{ReadRows: 10}, func(f *fixture) {
		f.query = func(_ *eddy.Reader, room string) (any, error) { return f.byRoom.Eq(room).Count(), nil }
		ids := f.send("a", make([]string, 500)...)
		c := f.subscribe("a")
		f.remove(ids[:100]...)
		c.saw("500", "400")
		f.ran(1)
	})
}

func TestPageThatOutgrowsItsLimitsStartsOver(t *testing.T) {
	for _, how := range []string{"returned", "read"} {
		t.Run(how, func(t *testing.T) {
			withFixture(t, eddy.Limits{ReadRows: 6}, func(f *fixture) {
				f.query = func(q *eddy.Reader, room string) (any, error) {
					page := f.lines.Page(f.byRoom.Eq(room).Desc(), eddy.PageRequest{PageSize: 2})
					if how == "read" {
						return page.Read(q)
					}
					return page, nil
				}
				f.send("a", "x", "x", "x")
				c := f.subscribe("a")
				var sizes []int
				for range 6 {
					f.send("a", "x")
				}
				for _, page := range c.news() {
					sizes = append(sizes, strings.Count(page, `"body"`))
				}
				f.equal("sizes", fmt.Sprint(sizes), "[2 3 4 5 6 2 3]")
				f.equal("a later subscriber's size", strings.Count(f.subscribe("a").news()[0], `"body"`), 2)
			})
		})
	}
}
