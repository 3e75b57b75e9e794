package eddysql

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/eddy/eddy/internal/value"
)

// statement is a prepared statement.
type statement struct {
	*sqlite3.Stmt
	// names are the parameters' written JSON names, or nil if they go by position.
	names []string
	// target is the table that it writes, if it writes.
	target string
	// layout is that of the last result, and prepares is how often SQLite had
	// prepared the statement again by then.
	layout   *layout
	prepares int
}

// prepare returns the first statement of sql, or nil, and the text after it.
func prepare(conn *sqlite3.Conn, sql string) (s *statement, tail string, err error) {
	if strings.ContainsRune(sql, 0) { // SQLite would ignore the rest
		return nil, "", errors.New("the text holds a NUL; pass values as parameters")
	}
	stmt, tail, err := conn.PrepareFlags(sql, sqlite3.PREPARE_PERSISTENT)
	if stmt == nil {
		return nil, "", err
	}
	s = &statement{Stmt: stmt}
	for i := range s.BindCount() {
		if name := s.BindName(i + 1); name != "" && name[0] != '?' {
			s.names = append(s.names, value.WrittenName(name[1:]))
		}
	}
	if s.names != nil && len(s.names) != s.BindCount() {
		return nil, "", errors.Join(errors.New("it has both ? and named parameters; use one kind"), s.Close())
	}
	return s, tail, nil
}

func (s *statement) close() (err error) {
	defer catchOutOfMemory(&err)
	return s.Close()
}

func (s *statement) bind(args []any) error {
	if s.names != nil {
		return s.bindNamed(args)
	}
	if len(args) != s.BindCount() {
		return fmt.Errorf("it has %d parameters, and was given %d arguments", s.BindCount(), len(args))
	}
	for i, arg := range args {
		t, j, err := encodeArgument(arg)
		if err == nil {
			err = s.bindValue(i+1, t, j)
		}
		if err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
	}
	return nil
}

var errNamed = errors.New("named parameters take one argument, a struct or a map; for separate arguments, write ?")

func (s *statement) bindNamed(args []any) error {
	if len(args) != 1 {
		return errNamed
	}
	t, object, err := encodeArgument(args[0])
	switch {
	case err != nil:
		return err
	case object.Kind() != value.KindObject:
		return errNamed
	}
	for i, name := range s.names {
		member := object.Member(name)
		memberType, err := t.Column(value.Path{name})
		if err != nil || member == "" && t.Deref().Form != value.FormStruct {
			return fmt.Errorf("%v has nothing named %q, for the parameter %s", t.Go, name, s.BindName(i+1))
		}
		if err := s.bindValue(i+1, memberType, member); err != nil {
			return err
		}
	}
	return nil
}

func encodeArgument(arg any) (*value.Type, value.JSON, error) {
	if arg == nil {
		return nil, value.Null, nil
	}
	t, err := value.TypeOf(reflect.TypeOf(arg))
	if err != nil {
		return nil, "", err
	}
	j, err := value.Encode(arg)
	return t, j, err
}

func (s *statement) bindValue(parameter int, t *value.Type, j value.JSON) error {
	if j.Kind() == value.KindNull {
		return s.BindNull(parameter)
	}
	switch v := toSQL(j, t.Deref().Form == value.FormFloat); v.kind {
	case sqlite3.INTEGER:
		return s.BindInt64(parameter, v.integer)
	case sqlite3.FLOAT:
		return s.BindFloat(parameter, v.float)
	case sqlite3.BLOB:
		return s.BindBlob(parameter, []byte(v.text))
	default:
		return s.BindText(parameter, v.text)
	}
}
