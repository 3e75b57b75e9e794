package eddysql_test

import (
	"strings"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddysql"
	"github.com/eddy/eddy/eddytest"
	"github.com/eddy/eddy/internal/engine"
	"github.com/eddy/eddy/internal/remote"
	"github.com/eddy/eddy/internal/value"
)

func TestTheConsoleIsForOperatorsAlone(t *testing.T) {
	type pet struct {
		eddy.Doc[pet]
		Name string `json:"name"`
	}
	app := eddy.New()
	eddy.NewTable[pet](app, "pets")
	eddysql.Console(app)
	e, system := engine.Of(eddytest.Open(t, app))
	for _, c := range []struct{ function, sql, want string }{
		{remote.SQLQuery, `SELECT name FROM pets`, `[]`},
		{remote.SQLMutation, `INSERT INTO pets (name) VALUES ('Rex')`, `1`},
		{remote.SQLQuery, `SELECT name, count(*) AS a FROM pets`, `[{"name":"Rex","a":1}]`},
		{remote.SQLQuery, `SELECT age FROM pets`, `no such column`},
		{remote.SQLQuery, `DELETE FROM pets`, `writes`},
	} {
		args, _ := value.Encode(remote.Statement{SQL: c.sql})
		got, err := e.Run(t.Context(), "", c.function, args, system)
		if string(got.Value) != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %s, %v; want %s", c.sql, got.Value, err, c.want)
		}
		if _, err := e.RunForClient(t.Context(), c.function, args, e.Anonymous); err == nil {
			t.Errorf("a client ran %s", c.sql)
		}
	}
}
