package eddysql

import (
	"errors"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/eddy/eddy/internal/engine"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// cursor reads a table for SQLite. It implements [sqlite3.VTabCursor].
type cursor struct {
	table *table
	run   *run
	scan  *engine.Scan
	rows  engine.Cursor
	// What is still to come: the rows in sorted, or else those of intervals[opened:].
	sorted    []value.JSON
	intervals []store.Interval
	opened    int
	row       value.JSON
}

func (c *cursor) Filter(number int, _ string, args ...sqlite3.Value) error {
	return c.run.fail(c.start(c.table.accesses[number], args))
}

func (c *cursor) start(a *access, args []sqlite3.Value) (err error) {
	if err := c.rows.Close(); err != nil {
		return err
	}
	var exact bool
	c.sorted, c.opened = nil, 0
	if c.intervals, exact, err = a.appendIntervals(c.intervals[:0], args, len(c.run.files) > 0); err != nil {
		return err
	}
	through := a
	if !exact && a.index.IsByID() { // which can only look up whole keys
		through = c.table.accesses[c.table.number(&access{index: c.table.ByCreation(), relevant: a.relevant})]
		c.intervals = []store.Interval{store.Under(through.index.Prefix)}
	}
	if c.scan, err = c.run.scan(through); err != nil {
		return err
	}
	if !exact && a.order != nil {
		if err := c.sort(a); err != nil {
			return err
		}
	}
	return c.next()
}

// sort keeps the promise of an order that rested on an equality which, with this
// argument, no key could serve.
func (c *cursor) sort(a *access) error {
	type keyed struct {
		key string
		row value.JSON
	}
	var all []keyed
	for size := 0; size <= maxMemory; size += len(c.row) {
		if err := c.next(); err != nil {
			return err
		}
		if c.row == "" {
			slices.SortStableFunc(all, func(x, y keyed) int { return strings.Compare(x.key, y.key) })
			for _, k := range all {
				c.sorted = append(c.sorted, k.row)
			}
			return nil
		}
		var key []byte
		for _, path := range a.order {
			key = value.AppendKey(key, c.row.Get(path))
		}
		if a.desc {
			value.Invert(key)
		}
		all = append(all, keyed{string(key), c.row})
	}
	return errOutOfMemory
}

func (c *cursor) Next() error { return c.run.fail(c.next()) }

func (c *cursor) next() (err error) {
	if len(c.sorted) > 0 {
		c.row, c.sorted = c.sorted[0], c.sorted[1:]
		return nil
	}
	for {
		if c.row, err = c.rows.Next(); err != nil || c.row != "" || c.opened == len(c.intervals) {
			return err
		}
		if err := c.rows.Open(c.scan, c.intervals[c.opened]); err != nil {
			return err
		}
		c.opened++
	}
}

func (c *cursor) EOF() bool { return c.row == "" }

func (c *cursor) Column(ctx sqlite3.Context, n int) error {
	// Given no value, SQLite tells Update that the statement did not set the column.
	if column := &c.table.columns[n]; !c.run.writing || !ctx.VTabNoChange() {
		column.result(ctx, c.row.Get(column.path))
	}
	return nil
}

func (*cursor) RowID() (int64, error) { return 0, errors.New("rows have an _id, and no rowid") }

func (c *cursor) Close() error { return c.rows.Close() }
