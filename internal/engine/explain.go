package engine

import (
	"context"
	"slices"
	"time"

	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/view"
)

// Functions returns the application's functions, in the order of their declarations.
func (e *Engine) Functions() []*Function { return e.app.Functions }

// Explanation is how one run of a query went, and what would keep it current.
type Explanation struct {
	Function string `json:"function"`
	// View says that the function returned views.
	View bool `json:"view"`
	// Personal says that it looked at its caller, and Timed that the clock will run it again.
	Personal bool `json:"personal"`
	Timed    bool `json:"timed"`
	// A write to one of Reads runs the function again. One to ViewReads does not.
	Reads     []Scanned `json:"reads"`
	ViewReads []Scanned `json:"viewReads"`

	RowsScanned  int     `json:"rowsScanned"`
	RowsReturned int     `json:"rowsReturned"`
	Bytes        int     `json:"bytes"`
	Milliseconds float64 `json:"milliseconds"`
}

// Scanned is a dependency with the number of rows in its intervals.
type Scanned struct {
	query.Dependency
	Rows int `json:"rows"`
}

// Explain runs a query once, by itself.
func (e *Engine) Explain(ctx context.Context, name string, args value.JSON, caller *live.Caller) (*Explanation, error) {
	f, err := e.lookup(name, KindQuery, caller, fromServer)
	if err != nil {
		return nil, err
	}
	snapshot, clock, err := e.Hub.Present()
	if err != nil {
		return nil, err
	}
	defer snapshot.Release()
	ctx, cancel := context.WithTimeoutCause(ctx, e.Limits.FunctionTime, e.timedOut)
	defer cancel()

	start := time.Now()
	call := e.queryCall(ctx, live.Input{Snapshot: snapshot, Clock: clock, Caller: caller})
	var plans []*query.Plan
	call.planned = func(plan *query.Plan) { plans = append(plans, plan) }
	encoded, err := f.invoke(call, args, &value.Encoder{AllowHoles: true})
	if call.end(); err != nil {
		return nil, err
	}
	views := &query.Recorder{State: call.recorder.State}
	reader := &query.Reader{Context: ctx, Source: views, Limit: e.budget()}
	parts := make([]result.Node, len(call.views))
	x := &Explanation{Function: name, View: len(parts) > 0, Personal: call.personal, Timed: !call.wake.IsZero()}
	for i, plan := range call.views {
		v, err := view.Build(reader, plan)
		if err != nil {
			return nil, err
		}
		parts[i] = v.Root()
		x.RowsReturned += rowsIn(result.JSON(parts[i]), plan.Page != nil)
	}
	x.Milliseconds = time.Since(start).Seconds() * 1000
	if x.Bytes = len(result.JSON(result.NewTemplate(encoded).Fill(parts, nil))); !x.View {
		x.RowsReturned = rowsIn(encoded, len(call.pinned) > 0)
	}
	plans = slices.DeleteFunc(plans, func(plan *query.Plan) bool { return slices.Contains(call.views, plan) })
	if x.Reads, err = x.measure(ctx, call.recorder, plans); err != nil {
		return nil, err
	}
	x.ViewReads, err = x.measure(ctx, views, call.views)
	return x, err
}

func rowsIn(j value.JSON, paged bool) (n int) {
	if page := j.Member("page"); paged && page.IsArray() {
		j = page
	}
	if !j.IsArray() && j.Kind() != value.KindNull {
		return 1
	}
	for range j.Items() {
		n++
	}
	return n
}

// measure counts the rows in each read, which are those that its scan met.
func (x *Explanation) measure(ctx context.Context, recorder *query.Recorder, plans []*query.Plan) ([]Scanned, error) {
	reads := make([]query.Read, len(recorder.Reads))
	for i, read := range recorder.Reads {
		reads[i] = *read
	}
	all := []Scanned{}
	for _, d := range query.Describe(reads, plans) {
		scanned := Scanned{Dependency: d}
		for _, read := range d.Reads {
			n, err := rowsAt(ctx, recorder.State, read)
			if err != nil {
				return nil, err
			}
			scanned.Rows += n
		}
		all, x.RowsScanned = append(all, scanned), x.RowsScanned+scanned.Rows
	}
	return all, nil
}

func rowsAt(ctx context.Context, state store.State, read query.Read) (n int, err error) {
	rows := state.Scan(read.Index, read.Interval, false)
	for ctx.Err() == nil && rows.Next() {
		n++
	}
	if err := rows.Close(); err != nil {
		return 0, err
	}
	return n, context.Cause(ctx)
}
