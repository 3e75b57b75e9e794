package eddysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/engine"
	"github.com/eddy/eddy/internal/value"
)

// run is one execution of a statement.
type run struct {
	src  eddy.Source
	call *engine.Call
	sql  string
	args []any

	scanLimit int
	files     []*File
	// manual says that dependencies replace the statement's own reads.
	manual       bool
	dependencies []Dependency

	budget int
	scans  []accessScan
	// failure is the first error of a callback, of which SQLite keeps only the text.
	failure error

	writing   bool
	written   int
	returning func(row value.JSON) error
}

type accessScan struct {
	access *access
	scan   *engine.Scan
}

func newRun(src eddy.Source, sql string, args []any) *run {
	r := &run{src: src, call: engine.CallOf(src), sql: sql, scanLimit: defaultScanLimit}
	for _, arg := range args {
		if option, ok := arg.(Option); ok {
			option.apply(r)
		} else {
			r.args = append(r.args, arg)
		}
	}
	r.budget = r.scanLimit
	return r
}

// read hands a statement that only reads to consume.
func (r *run) read(consume func(*statement) error) error {
	return r.react(func() error {
		return r.execute(func(s *statement) error {
			if !s.ReadOnly() {
				return errors.New("this statement writes; run it in a mutation, with eddysql.Exec or eddysql.Returning")
			}
			return consume(s)
		})
	})
}

func (r *run) write() error {
	r.writing = true
	return r.execute(func(s *statement) error {
		switch {
		case s.ReadOnly():
			return errors.New("this statement does not write; run it with eddysql.Query")
		case s.ColumnCount() > 0: // SQLite would return the values as given, with no _id
			return errReturning
		}
		return r.call.Atomically(s.Exec)
	})
}

// execute prepares and binds the statement on a connection of its own.
func (r *run) execute(step func(*statement) error) error {
	ctx := r.call.Context()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	db, err := databaseOf(r.call.Engine())
	if err != nil {
		return err
	}
	sources, err := r.attach(db)
	if err != nil {
		return err
	}
	err = db.with(setup{sources, r.call.UnbuiltIndexes()}, func(c *conn) (err error) {
		c.run = r
		defer func() {
			c.run = nil
			for _, known := range r.scans {
				err = cmp.Or(err, known.scan.Close())
			}
		}()
		return c.execute(ctx, r.sql, r.args, step)
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(r.failure, engine.ErrScanBudget):
		return eddytype.Errorf(eddytype.CodeLimit,
			"a statement examined more than %d rows; add an index for its conditions, or pass an eddysql.ScanLimit", r.scanLimit)
	case r.failure != nil:
		return r.failure
	case len(sources) > 0 && isFileTrouble(err):
		return r.retryLater(unavailable(r.files, err))
	}
	return fmt.Errorf("SQL %.80q: %w", r.sql, err)
}

// fail keeps the error of a callback, and returns it.
func (r *run) fail(err error) error {
	if r.failure == nil {
		r.failure = err
	}
	return err
}

// scan returns the statement's one Scan for an access, so that its row policy is
// compiled once and its reads are shared.
func (r *run) scan(a *access) (*engine.Scan, error) {
	for _, known := range r.scans {
		if known.access == a {
			return known.scan, nil
		}
	}
	scan, err := r.call.NewScan(a.index, a.desc, a.relevant, &r.budget)
	if err != nil {
		return nil, err
	}
	r.scans = append(r.scans, accessScan{a, scan})
	return scan, nil
}
