package eddysql

import (
	"cmp"
	"errors"
	"reflect"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/remote"
	"github.com/eddy/eddy/internal/value"
)

// Console lets whoever has the admin token run any statement, with "eddy sql". It
// declares two functions that are [eddy.Internal], so no client can.
func Console(app *eddy.App) {
	eddy.Query(app, remote.SQLQuery, func(q *eddy.Reader, a remote.Statement) (rows []value.JSON, err error) {
		// The rows stay JSON, which keeps their columns in order.
		r := newRun(q, a.SQL, nil)
		err = r.read(func(s *statement) error {
			rows = nil
			return s.eachRow(reflect.TypeFor[map[string]any](), func() (bool, error) {
				row, err := s.layout.appendRow(nil, s.Stmt)
				rows = append(rows, value.JSON(row))
				return true, cmp.Or(err, r.charge(len(row)))
			})
		})
		return rows, typo(err)
	}, eddy.Internal)
	eddy.Mutation(app, remote.SQLMutation, func(tx *eddy.Writer, a remote.Statement) (int, error) {
		written, err := Exec(tx, a.SQL)
		return written, typo(err)
	}, eddy.Internal)
}

// typo keeps a mistake at the console from being logged as the application's.
func typo(err error) error {
	if _, shown := errors.AsType[*eddytype.Error](err); err == nil || shown {
		return err
	}
	return eddytype.Errorf(eddytype.CodeInvalidArguments, "%v", err)
}
