package engine

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// Observation is one run of a function.
type Observation struct {
	Function string
	Kind     Kind
	Duration time.Duration
	Err      error
	// Rows is how many the function read itself, which leaves out its views.
	Rows int
}

// CommitObservation is one durable group of commits.
type CommitObservation = commit.Observation

// Observe has observer called after each run, on that run's goroutine.
func (e *Engine) Observe(observer func(Observation)) { e.observer.Store(&observer) }

// OnCommit has observer called after each group is durable. Commits wait for it.
func (e *Engine) OnCommit(observer func(CommitObservation)) { e.committer.Observer.Store(&observer) }

// inspect reads the newest snapshot as the system.
func (e *Engine) inspect(ctx context.Context, read func(*Call) error) error {
	snapshot, clock, err := e.Hub.Present()
	if err != nil {
		return err
	}
	defer snapshot.Release()
	return read(e.queryCall(ctx, live.Input{Snapshot: snapshot, Clock: clock, Caller: e.System}))
}

// JobReport describes a job.
type JobReport struct {
	ID, Function string
	Args         value.JSON
	// Subject is whom it runs as, or empty for the system or nobody.
	Subject string
	// Due is when it next runs, or when it is forgotten if it GaveUp.
	Due      time.Time
	Attempts int
	Error    string
	GaveUp   bool
	Schedule string
}

// Jobs returns the first jobs by due time.
func (e *Engine) Jobs(ctx context.Context, limit int) (reports []JobReport, err error) {
	err = e.inspect(ctx, func(c *Call) error {
		jobs, err := e.system.jobs.scan(c, e.system.jobs.ownIndex(), store.Under(""), limit)
		for _, found := range jobs {
			j := found.row
			reports = append(reports, JobReport{j.ID, j.Function, j.Args, j.Caller.Subject, j.Due, j.Attempts, j.Error, j.GaveUp, j.Schedule})
		}
		return err
	})
	return reports, err
}

// ReadTable returns up to n of a table's rows, newest first, from the start or
// after an earlier call's next. At the end, next is empty.
func (e *Engine) ReadTable(ctx context.Context, table, cursor string, n int) (rows []value.JSON, next string, err error) {
	after, err := base64.RawURLEncoding.DecodeString(cursor)
	t := e.Table(table)
	switch {
	case err != nil:
		return nil, "", eddytype.Errorf(eddytype.CodeInvalidCursor, "InvalidCursor: start again with none")
	case t == nil:
		return nil, "", eddytype.Errorf(eddytype.CodeNotFound, "there is no table %.100q", table)
	}
	plan := &query.Plan{Index: t.ByCreation(), Span: store.Under(""), Desc: true}
	err = e.inspect(ctx, func(c *Call) error {
		var last string
		return c.reader.Scan(plan, []string{plan.Index.Prefix}, query.Window{After: string(after)}, func(key string, row store.Row) bool {
			if len(rows) >= max(n, 1) || c.reader.Used.Bytes > c.reader.Limit.Bytes/2 && len(rows) > 0 {
				next = base64.RawURLEncoding.EncodeToString([]byte(last))
				return false
			}
			rows, last = append(rows, row.JSON), key
			return true
		})
	})
	return rows, next, err
}
