package eddysql

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/eddy/eddy/internal/value"
)

// layout says where each column of a result goes in a Go type.
type layout struct {
	goType reflect.Type
	// object says that the columns are members. Else the only one is the value.
	object  bool
	outputs []output
}

type output struct {
	name string // as written in JSON
	as   class
}

// collect returns the statement's rows.
func collect[T any](r *run, s *statement, onlyFirst bool) (rows []T, err error) {
	decoder := r.call.Decoder()
	err = eachRow[T](s, func(row value.JSON) (bool, error) {
		return !onlyFirst, cmp.Or(r.charge(row), appendDecoded(decoder, &rows, row))
	})
	return rows, err
}

// eachRow steps through the statement, and visits each row as the JSON of a T.
func eachRow[T any](s *statement, visit func(value.JSON) (more bool, err error)) error {
	// Stepping comes first, since it prepares again if a file's schema changed.
	more := s.Step()
	if s.Err() != nil {
		return s.Err()
	}
	if goType, prepares := reflect.TypeFor[T](), s.Status(sqlite3.STMTSTATUS_REPREPARE, false); s.layout == nil || s.layout.goType != goType || s.prepares != prepares {
		l, err := newLayout(s.Stmt, goType)
		if err != nil {
			return err
		}
		s.layout, s.prepares = l, prepares
	}
	buf := make([]byte, 0, 256)
	for ; more; more = s.Step() {
		var err error
		if buf, err = s.layout.appendRow(buf[:0], s.Stmt); err != nil {
			return err
		}
		if more, err = visit(value.JSON(buf)); err != nil || !more {
			return err
		}
	}
	return s.Err()
}

func newLayout(s *sqlite3.Stmt, goType reflect.Type) (*layout, error) {
	t, err := value.TypeOf(goType)
	if err != nil {
		return nil, err
	}
	l := &layout{goType: goType, object: t.Kind() == value.KindObject}
	if !l.object && s.ColumnCount() != 1 {
		return nil, fmt.Errorf("a %v takes one column, not %d; use a struct", goType, s.ColumnCount())
	}
	for i := range s.ColumnCount() {
		name, target := value.WrittenName(s.ColumnName(i)), t
		if l.object {
			if target, err = t.Column(value.Path{name}); err != nil {
				return nil, fmt.Errorf("%v has no field with the JSON name %q; rename the column with AS, or leave it out", goType, name)
			}
		}
		if slices.ContainsFunc(l.outputs, func(o output) bool { return o.name == name }) {
			return nil, fmt.Errorf("two columns are named %q; rename one with AS", name)
		}
		as := classOf(target)
		if target.Deref().Form == value.FormAny {
			as = declaredClass(s.ColumnDeclType(i))
		}
		l.outputs = append(l.outputs, output{name, as})
	}
	return l, nil
}

func (l *layout) appendRow(dst []byte, s *sqlite3.Stmt) (_ []byte, err error) {
	if l.object {
		dst = append(dst, '{')
	}
	for i, o := range l.outputs {
		if l.object {
			dst = value.AppendName(dst, o.name)
		}
		if dst, err = o.as.appendJSON(dst, s.ColumnValue(i)); err != nil {
			return nil, fmt.Errorf("column %q: %w", o.name, err)
		}
	}
	if l.object {
		dst = append(dst, '}')
	}
	return dst, nil
}

func appendDecoded[T any](d value.Decoder, rows *[]T, row value.JSON) error {
	var zero T
	*rows = append(*rows, zero)
	if err := d.Decode(row, &(*rows)[len(*rows)-1]); err != nil {
		return fmt.Errorf("row %d does not fit %v: %w", len(*rows), reflect.TypeFor[T](), err)
	}
	return nil
}
