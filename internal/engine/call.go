package engine

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/view"
)

// Call is one run of a function. It notes all that the run depends on. It is for
// one goroutine at a time, and only until the function returns.
type Call struct {
	engine *Engine
	reader query.Reader
	// source is where reads go on record, as the reader's usually do.
	source query.Source
	policy policyState
	caller *live.Caller
	clock  time.Time

	// A query has a recorder, and a mutation a tx.
	recorder *query.Recorder
	tx       *commit.Tx

	personal, volatile bool
	wake               time.Time
	// pins came with the subscription, and pinned are those of this run's pages.
	pins, pinned []string
	views        []*query.Plan

	// planned, if set, is shown each plan.
	planned func(*query.Plan)

	written query.Budget
	// last is the row from Current, which spares the Replace after it a read.
	last struct {
		table *table
		id    string
		row   store.Row
	}
}

func (e *Engine) newCall(ctx context.Context, source query.Source, caller *live.Caller) *Call {
	return &Call{engine: e, caller: caller, source: source, reader: query.Reader{Context: ctx, Source: source, Limit: e.budget()}}
}

func (e *Engine) queryCall(ctx context.Context, in live.Input) *Call {
	recorder := &query.Recorder{State: store.State{Snapshot: in.Snapshot}}
	c := e.newCall(ctx, recorder, in.Caller)
	c.recorder, c.clock, c.pins = recorder, in.Clock, splitPins(in.Pin)
	return c
}

func (e *Engine) mutationCall(tx *commit.Tx, caller *live.Caller) *Call {
	c := e.newCall(tx.Context, tx, caller)
	c.tx = tx
	return c
}

// Engine returns the database that the call runs in.
func (c *Call) Engine() *Engine { return c.engine }

// IsMutation reports whether the call can write.
func (c *Call) IsMutation() bool { return c.tx != nil }

// ended is the context of a call whose function has returned.
var ended = func() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(errors.New("a Reader or Writer was used after its function returned"))
	return ctx
}()

func (c *Call) end() { c.reader.Context = ended }

// Context ends when the run should stop.
func (c *Call) Context() context.Context { return c.reader.Context }

// Identity returns the caller, and makes the result that caller's alone.
func (c *Call) Identity() eddytype.Identity {
	c.personal = true
	return c.caller.Identity
}

// Passed reports whether the clock has reached t, and if not asks to be woken then.
func (c *Call) Passed(t time.Time) bool {
	if c.now().Before(t) {
		c.wakeAt(t)
		return false
	}
	return true
}

// minResolution bounds how often the clock can run a query.
const minResolution = time.Millisecond

// Now returns the clock rounded down, and asks to be woken at its next value.
func (c *Call) Now(resolution time.Duration) time.Time {
	resolution = max(resolution, minResolution)
	now := c.now().Add(-time.Duration(c.now().UnixNano()) % resolution).UTC()
	c.wakeAt(now.Add(resolution))
	return now
}

func (c *Call) now() time.Time {
	if c.clock.IsZero() {
		c.clock = time.Now().Round(0)
	}
	return c.clock
}

func (c *Call) wakeAt(t time.Time) {
	if c.wake.IsZero() || t.Before(c.wake) {
		c.wake = t.Round(0)
	}
}

// plan compiles a read, and fixes where its page ends if it is one.
func (c *Call) plan(spec *query.Spec) (*query.Plan, error) {
	plan, err := query.Compile(c, spec)
	if err == nil && c.planned != nil {
		c.planned(plan)
	}
	switch {
	case err != nil:
		return nil, err
	case spec.Index == store.IndexByID:
		id, _ := spec.Terms[0].Value.Text()
		return plan, c.engine.tables[spec.Table].checkID(id)
	case spec.Page != nil:
		return plan, c.pinPage(plan, *spec.Page)
	}
	return plan, nil
}

// View is what a hole in a query's result holds.
type View struct {
	query.Spec
	// Bypass lifts the policies from it.
	Bypass bool
}

func (c *Call) planView(v *View) (plan *query.Plan, err error) {
	if !v.Bypass {
		return c.plan(&v.Spec)
	}
	err = c.Bypass(func() (err error) {
		plan, err = c.plan(&v.Spec)
		return err
	})
	return plan, err
}

func (c *Call) planViews(holes []any) error {
	for _, hole := range holes {
		plan, err := c.planView(hole.(*View))
		if err != nil {
			return err
		}
		c.views = append(c.views, plan)
	}
	return nil
}

// Read returns what a view would show.
func (c *Call) Read(described *View) (value.JSON, error) {
	plan, err := c.planView(described)
	if err != nil {
		return "", err
	}
	v, err := view.Build(&c.reader, plan)
	if err != nil {
		return "", err
	}
	return result.JSON(v.Root()), nil
}

// Each visits the rows of spec for as long as visit returns true.
func (c *Call) Each(spec *query.Spec, visit func(value.JSON) bool) error {
	plan, err := c.plan(spec)
	if err != nil {
		return err
	}
	return view.Each(&c.reader, plan, visit)
}

func (t *table) checkID(id string) error {
	if number, ok := value.TableOf(id); !ok || number != t.Number {
		return eddytype.Errorf(eddytype.CodeInvalidID, "%.60q is not an id of table %q", id, t.Name)
	}
	return nil
}

// CheckID implements query.Schema.
func (c *Call) CheckID(rowType reflect.Type, id string) error { return c.engine.checkID(rowType, id) }

// checkID is the value.IDCheck of arguments and rows. Tables may share a row type.
func (e *Engine) checkID(rowType reflect.Type, id string) error {
	number, ok := value.TableOf(id)
	if t := e.byNumber[number]; ok && t != nil && t.Type.Go == rowType || e.rowTypes[rowType] == nil {
		return nil
	}
	return e.rowTypes[rowType].checkID(id)
}

// NotFound is the error for a row that does not exist, or that the caller may not see.
func NotFound(table string) error {
	return eddytype.Errorf(eddytype.CodeNotFound, "table %q has no such row", table)
}
