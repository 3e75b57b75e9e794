package eddysql

import (
	"errors"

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
	// What is still to come: the rows in listed, or else those of intervals[opened:].
	listed    []value.JSON
	intervals []store.Interval
	opened    int
	row       value.JSON
	members   value.Finder
}

// errNoKey stops a statement whose plan trusted an equality that no key can serve.
var errNoKey = errors.New("an operand has no key")

func (c *cursor) Filter(number int, _ string, args ...sqlite3.Value) error {
	return c.run.fail(c.start(c.table.accesses[number], args))
}

func (c *cursor) start(a *access, args []sqlite3.Value) (err error) {
	if err := c.rows.Close(); err != nil {
		return err
	}
	if c.intervals, c.opened = c.intervals[:0], 0; c.run.listing {
		c.listed = c.run.listed
		return c.next()
	}
	var exact bool
	switch c.intervals, exact, err = a.appendIntervals(c.intervals, args, len(c.run.files) > 0); {
	case err != nil:
		return err
	case exact:
	case !c.run.careful:
		return errNoKey
	case a.index.IsByID(): // which can only look up whole keys
		a = c.table.accesses[c.table.number(&access{index: c.table.ByCreation(), relevant: a.relevant})]
		c.intervals = []store.Interval{store.Under(a.index.Prefix)}
	}
	if c.scan, err = c.run.scan(a); err != nil {
		return err
	}
	return c.next()
}

func (c *cursor) Next() error { return c.run.fail(c.next()) }

func (c *cursor) next() (err error) {
	c.row, err = c.move()
	c.members.Reset(c.row)
	return err
}

func (c *cursor) move() (row value.JSON, err error) {
	if len(c.listed) > 0 {
		row, c.listed = c.listed[0], c.listed[1:]
		return row, nil
	}
	for {
		if row, err = c.rows.Next(); err != nil || row != "" || c.opened == len(c.intervals) {
			return row, err
		}
		if err := c.rows.Open(c.scan, c.intervals[c.opened]); err != nil {
			return "", err
		}
		c.opened++
	}
}

func (c *cursor) EOF() bool { return c.row == "" }

func (c *cursor) Column(ctx sqlite3.Context, n int) error {
	// Given no value, SQLite tells Update that the statement did not set the column.
	if column := &c.table.columns[n]; !c.run.writing || !ctx.VTabNoChange() {
		column.result(ctx, c.members.Member(column.path[0], n).Get(column.path[1:]))
	}
	return nil
}

func (*cursor) RowID() (int64, error) { return 0, errors.New("rows have an _id, and no rowid") }

func (c *cursor) Close() error { return c.rows.Close() }
