package eddysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// unrepeatable are the functions whose results do not follow from what a
// statement read, so that a subscriber could not be told when they change.
var unrepeatable = []string{
	"random", "randomblob", "uuid", "current_date", "current_time", "current_timestamp",
	"changes", "total_changes", "last_insert_rowid",
}

// The pragmas that only report: on the table or index that they are given, or on
// the file if they are given nothing. FTS5 and R*Tree use some of them.
var (
	objectPragmas = []string{"table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list"}
	filePragmas   = []string{"data_version", "page_size", "user_version", "application_id"}
)

// authorize is SQLite's authorizer. It lets a statement read and write rows, and
// nothing else. The only rows that can be written are those of Eddy's tables.
func (c *conn) authorize(action sqlite3.AuthorizerActionCode, first, second, _, _ string) sqlite3.AuthorizerReturnCode {
	switch action {
	case sqlite3.AUTH_SELECT, sqlite3.AUTH_READ, sqlite3.AUTH_RECURSIVE:
		return sqlite3.AUTH_OK
	case sqlite3.AUTH_INSERT, sqlite3.AUTH_UPDATE, sqlite3.AUTH_DELETE:
		if !strings.HasPrefix(first, "sqlite_") { // asked when json_each and its like are first used
			c.target = first
		}
		return sqlite3.AUTH_OK
	case sqlite3.AUTH_FUNCTION:
		if !slices.Contains(unrepeatable, strings.ToLower(second)) {
			return sqlite3.AUTH_OK
		}
		c.refusal = errUnrepeatable(second + "()")
		return sqlite3.AUTH_DENY
	case sqlite3.AUTH_PRAGMA:
		if name := strings.ToLower(first); slices.Contains(objectPragmas, name) || slices.Contains(filePragmas, name) && second == "" {
			return sqlite3.AUTH_OK
		}
	}
	c.refusal = errNotAllowed
	return sqlite3.AUTH_DENY
}

var errNotAllowed = errors.New("only SELECT, INSERT, UPDATE and DELETE are allowed; declare tables, indexes and files in Go")

func errUnrepeatable(what string) error {
	return fmt.Errorf("%s cannot be kept live; pass the value as a parameter, and take the time from Reader.Now", what)
}
