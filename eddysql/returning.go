package eddysql

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// On a virtual table SQLite refuses RETURNING, or for an INSERT gives the values
// as they were passed, with no _id. So the clause is cut off, and runs afterwards
// as a SELECT over the rows that were written.

// returning runs a statement that writes, and returns the rows that it asks for.
func returning[T any](r *run, c *conn) (rows []T, err error) {
	r.keeping = true
	head, clause, found := cutToken(r.sql, "RETURNING")
	if !found {
		if err := c.execute(r.sql, r.args, r.change); err != nil {
			return nil, err
		}
		for _, row := range r.listed {
			if err := cmp.Or(r.charge(row), appendDecoded(r.call.Decoder(), &rows, row)); err != nil {
				return nil, err
			}
		}
		return rows, nil
	}
	if _, _, found := cutToken(head, ";"); found {
		return nil, errSeveral
	}
	write, err := c.statement(head)
	if err != nil {
		return nil, err
	}
	args := r.args
	if write.names == nil { // the clause may have more parameters
		args = args[:min(len(args), write.BindCount())]
	}
	target, last := write.target, lastParameter(write)
	if err := c.execute(head, args, r.change); err != nil {
		return nil, err
	}
	selection, err := c.selection(target, last, clause)
	if err != nil {
		return nil, err
	}
	r.writing, r.listing = false, true
	err = c.execute(selection, r.args, func(s *statement) (err error) {
		rows, err = collect[T](r, s, false)
		return err
	})
	return rows, err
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

// token matches SQLite's strings, quoted names, comments, words and parameters, and
// the end of a statement. A doubled quote makes two tokens of one, which does no harm.
var token = regexp.MustCompile(`(?s)'[^']*'|"[^"]*"|` + "`[^`]*`" + `|\[[^]]*]|--[^\n]*|/\*.*?(?:\*/|$)|[:@#]?[\w$\x{80}-\x{10ffff}]+|;`)

// cutToken is strings.Cut for a reserved word, which no bare name can be, or a semicolon.
func cutToken(sql, word string) (before, after string, found bool) {
	for _, at := range token.FindAllStringIndex(sql, -1) {
		if at[1]-at[0] == len(word) && strings.EqualFold(sql[at[0]:at[1]], word) {
			return sql[:at[0]], sql[at[1]:], true
		}
	}
	return sql, "", false
}
