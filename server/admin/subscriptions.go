package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/remote"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// subscription describes one shared query.
type subscription struct {
	ID          string `json:"id"`
	Function    string `json:"function"`
	Args        string `json:"args"`
	Subscribers int    `json:"subscribers"`
	Personal    bool   `json:"personal"`
	// Running says that a run is awaited, and so the reads are not known.
	Running   bool               `json:"running"`
	View      bool               `json:"view"`
	Error     string             `json:"error,omitempty"`
	Reads     []query.Dependency `json:"reads"`
	ViewReads []query.Dependency `json:"viewReads"`
	remote.Counts
	RecentMatches int      `json:"recentMatches"`
	RecentSkips   int      `json:"recentSkips"`
	CostMs        float64  `json:"costMs"`
	Woken         *waking  `json:"woken"`
	Hints         []string `json:"hints"`
}

// waking is the write that last woke a query. With no table, it was the clock.
type waking struct {
	Time      time.Time `json:"time"`
	Table     string    `json:"table"`
	Row       string    `json:"row"`
	Operation string    `json:"operation"`
	Columns   []string  `json:"columns"`
}

const (
	// shownSubscriptions bounds how many are described.
	shownSubscriptions = 200
	// viewUpdateCost stands for one update of a view, which is too quick to be worth timing.
	viewUpdateCost = 10 * time.Microsecond
	// telling is how many wakings it takes to draw a hint from them.
	telling = 10
)

// cost estimates the time that keeping a query current has taken.
func (h *Handler) cost(q *live.QueryReport) time.Duration {
	updates := max(0, q.Matched-q.Skipped-q.Rerun)
	return time.Duration(1+q.Rerun)*h.tallies[q.Function].mean() + time.Duration(updates)*viewUpdateCost
}

// subscriptions describes the application's costliest queries whose name or arguments pass keep.
func (h *Handler) subscriptions(keep func(string) bool) (shown []subscription, total int) {
	type costed struct {
		*live.QueryReport
		cost time.Duration
	}
	var all []costed
	reports := h.engine.Hub.Queries()
	for i := range reports {
		if q := &reports[i]; h.tallies[q.Function] != nil && (keep(q.Function) || keep(string(q.Args))) {
			all = append(all, costed{q, h.cost(q)})
		}
	}
	slices.SortFunc(all, func(a, b costed) int { return cmp.Or(cmp.Compare(b.cost, a.cost), cmp.Compare(a.ID, b.ID)) })
	shown = []subscription{}
	for _, q := range all[:min(len(all), shownSubscriptions)] {
		shown = append(shown, describe(q.QueryReport, q.cost))
	}
	return shown, len(all)
}

func describe(q *live.QueryReport, cost time.Duration) subscription {
	s := subscription{
		ID: strconv.FormatUint(q.ID, 36), Function: q.Function, Args: clip(string(q.Args), 500),
		Subscribers: q.Subscribers, Personal: q.Personal, Running: !q.Known, View: len(q.Views) > 0,
		Reads: query.Describe(q.Reads, nil), ViewReads: query.Describe(q.ViewReads, q.Views),
		Counts: remote.Counts(q.Counts), RecentMatches: q.RecentMatches, RecentSkips: q.RecentSkips, CostMs: milliseconds(cost),
	}
	if q.Err != nil {
		s.Error = clip(q.Err.Error(), 500)
	}
	if q.Woken.TS != 0 {
		s.Woken = &waking{Time: time.UnixMicro(q.Woken.TS), Table: q.Woken.Table, Row: q.Woken.RowID}
		if q.Change != nil {
			s.Woken.Operation, s.Woken.Columns = operation(q.Change)
		}
	}
	s.Hints = s.hints()
	return s
}

func operation(c *store.Change) (name string, columns []string) {
	switch {
	case !c.Before.Exists():
		return "insert", nil
	case !c.After.Exists():
		return "delete", nil
	}
	// The change's own cache of these is the hub's to use.
	for _, path := range value.ChangedPaths(c.Before.JSON, c.After.JSON) {
		columns = append(columns, path.String())
	}
	return "update", columns
}

func (s *subscription) hints() []string {
	hints := []string{}
	for _, d := range s.ViewReads {
		if d.Hint != "" {
			hints = append(hints, d.Hint)
		}
	}
	if s.Rerun < telling {
		return hints
	}
	wasted := 2*s.Suppressed >= s.Rerun
	for _, d := range s.Reads {
		if s.Woken == nil || d.Table != s.Woken.Table {
			continue
		}
		if wasted && d.Columns == nil && s.Woken.Operation == "update" {
			hints = append(hints, fmt.Sprintf(
				"Most runs change nothing, and it reads whole rows of %s. Read them through a shape of just the columns that it uses.", d.Table))
		}
		if wasted && d.Index == store.IndexByCreation {
			hints = append(hints, fmt.Sprintf("Most runs change nothing, and it reads %s with no index. An index would narrow the rows that wake it.", d.Table))
		}
		if !wasted && !s.View && d.Index != store.IndexByID && s.CostMs > float64(s.Rerun) {
			hints = append(hints, fmt.Sprintf("Each write to its rows of %s runs it again. If it returned a view, a write would cost only the rows that changed.", d.Table))
		}
	}
	return hints
}
