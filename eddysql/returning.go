package eddysql

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ncruces/go-sqlite3"
)

// On a virtual table SQLite refuses RETURNING, or for an INSERT gives the values
// as they were passed, with no _id. So the clause is cut off, and runs afterwards
// as a SELECT over the rows that were written.

// returning runs a statement that writes, and gathers the rows that it asks for.
func returning[T any](r *run, c *conn, into *sink[T]) error {
	r.keeping = true
	if head, clause, found := cutToken(r.sql, "RETURNING"); found {
		return r.writeAndSelect(c, head, clause, func(s *statement) error { return into.drain(s, false) })
	}
	if err := c.execute(r.sql, r.args, r.change); err != nil {
		return err
	}
	for _, row := range r.listed {
		if _, err := into.add(row); err != nil {
			return err
		}
		if err := r.charge(len(row)); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) writeAndSelect(c *conn, head, clause string, consume func(*statement) error) error {
	if _, _, found := cutToken(head, ";"); found {
		return errSeveral
	}
	write, err := c.statement(head)
	if err != nil {
		return err
	}
	args, target, last := r.args, write.target, lastParameter(write)
	if write.names == nil { // the clause may have more parameters
		args = args[:min(len(args), write.BindCount())]
	}
	if err := c.execute(head, args, r.change); err != nil {
		return err
	}
	selection, err := c.selection(target, last, clause)
	if err != nil {
		return err
	}
	r.writing, r.listing = false, true
	return c.execute(selection, r.args, consume)
}

// selection returns the SELECT that stands for a clause. It begins with the write's
// last parameter, so that its own are numbered on from there.
func (c *conn) selection(table, parameter, clause string) (string, error) {
	if _, _, found := cutToken(clause, "SELECT"); found {
		return "", errors.New("a RETURNING clause cannot hold a subquery; run that as a statement of its own")
	}
	// SQLite says what a clause may hold, which is less than a SELECT may.
	table = sqlite3.QuoteIdentifier(table)
	if _, err := c.statement("INSERT INTO " + table + " DEFAULT VALUES RETURNING" + clause); err != nil {
		return "", err
	}
	columns, _, _ := cutToken(clause, ";")
	return "WITH _ AS (SELECT " + parameter + ") SELECT" + columns + "\nFROM " + table, nil
}

func lastParameter(s *statement) string {
	if n := s.BindCount(); n > 0 {
		return cmp.Or(s.BindName(n), fmt.Sprint("?", n))
	}
	return "NULL"
}
