// Package eddysql runs SQL inside queries and mutations, over an application's
// tables and over SQLite files.
//
// Statements run in SQLite, to which each table is a virtual table. A statement
// reads its function's snapshot through the caller's row policies, and depends on
// just the index intervals and columns that it used. So any SELECT can be
// subscribed to. What it writes is part of its mutation's commit.
//
// # Arguments
//
// A statement with ? parameters takes one argument for each. One with named
// parameters (:room) takes a single struct or map, whose JSON names supply them.
// An [Option] may stand anywhere among the arguments.
package eddysql

import (
	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytype"
)

// Query runs a SELECT and returns its rows. If T is a struct or a map, each column
// goes to the member with its JSON name. Any other T takes the only column.
func Query[T any](src eddy.Source, sql string, args ...any) ([]T, error) {
	return selectRows[T](src, sql, args, false)
}

// First is like [Query], but reads no further than the first row. It returns
// [eddy.ErrNotFound] if there is none.
func First[T any](src eddy.Source, sql string, args ...any) (first T, err error) {
	rows, err := selectRows[T](src, sql, args, true)
	switch {
	case err != nil:
		return first, err
	case len(rows) == 0:
		return first, eddytype.Errorf(eddytype.CodeNotFound, "the statement returned no row")
	}
	return rows[0], nil
}

func selectRows[T any](src eddy.Source, sql string, args []any, onlyFirst bool) ([]T, error) {
	r := newRun(src, sql, args)
	var into *sink[T]
	err := r.read(func(s *statement) error {
		into = sinkOf[T](r)
		return into.drain(s, onlyFirst)
	})
	if err != nil {
		return nil, err
	}
	return into.rows, nil
}

// Exec runs an INSERT, UPDATE or DELETE, and returns how many rows it wrote. They
// are validated as any others are. A statement that fails changes nothing.
func Exec(tx *eddy.Writer, sql string, args ...any) (int, error) {
	r := newRun(tx, sql, args)
	if err := r.write(func(c *conn) error { return c.execute(sql, r.args, r.change) }); err != nil {
		return 0, err
	}
	return r.written, nil
}

// Returning is like [Exec], but returns the rows: as they were before a DELETE, or
// as they are after an INSERT or UPDATE. The columns of a RETURNING clause go into
// T as in [Query]. With no clause, T is the table's row type, or a struct with some
// of its fields.
func Returning[T any](tx *eddy.Writer, sql string, args ...any) ([]T, error) {
	r := newRun(tx, sql, args)
	var into *sink[T]
	err := r.write(func(c *conn) error {
		into = sinkOf[T](r)
		return returning(r, c, into)
	})
	if err != nil {
		return nil, err
	}
	return into.rows, nil
}
