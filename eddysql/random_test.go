package eddysql_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddysql"
)

var seeds = flag.Int("seeds", 6, "how many random histories to compare with plain SQLite")

type nested struct {
	X *int `json:"x"`
}

type sample struct {
	eddy.Doc[sample]
	I    *int         `json:"i"`
	F    *float64     `json:"f"`
	S    *string      `json:"s"`
	OK   *bool        `json:"ok"`
	Big  *eddy.BigInt `json:"big"`
	Blob *[]byte      `json:"blob"`
	N    *nested      `json:"n"`
	// Pad makes some rows too large for their index entries.
	Pad string `json:"pad"`
}

// twin is a table of Eddy's, and a plain one with the same rows and no index.
type twin struct {
	*world
	*rand.Rand
	table *eddy.Table[sample]
	plain *sqlite3.Conn
	ids   []eddy.ID[sample]
}

func newTwin(t *testing.T, seed uint64) *twin {
	w := &twin{world: declare(t), Rand: rand.New(rand.NewPCG(seed, 0))}
	w.table = eddy.NewTable[sample](w.app, "t")
	for i, columns := range []string{"i", "f", "s", "big", "blob", "n.x", "ok i", "s i", "i s f", "s f"} {
		if w.IntN(4) > 0 {
			w.table.Index(fmt.Sprint("index", i), strings.Fields(columns)...)
		}
	}
	w.open()
	w.plain = openPlain(t, ":memory:")
	must(t, w.plain.Exec(`CREATE TABLE t (_id TEXT, _creationTime REAL, i INTEGER, f REAL, s TEXT, ok BOOLEAN, big BIGINT, blob BLOB, "n.x" INTEGER)`))
	return w
}

func openPlain(t testing.TB, path string) *sqlite3.Conn {
	conn, err := sqlite3.Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return conn
}

func pick[T any](w *twin, choices ...T) T { return choices[w.IntN(len(choices))] }

// maybe returns one of the choices or nil, and its literal.
func maybe[T any](w *twin, literals *[]string, choices map[string]T) *T {
	names := []string{"NULL"}
	for name := range choices {
		names = append(names, name)
	}
	slices.Sort(names)
	name := pick(w, names...)
	if *literals = append(*literals, name); name == "NULL" {
		return nil
	}
	return new(choices[name])
}

var integers = map[string]int{"-1": -1, "0": 0, "1": 1, "5": 5, "9007199254740992": 1 << 53}

// put writes a random row to both tables, through the typed API.
func (w *twin) put(id eddy.ID[sample]) {
	row := sample{Pad: strings.Repeat("x", pick(w, 0, 0, 3000))}
	var literals []string
	row.I = maybe(w, &literals, integers)
	row.F = maybe(w, &literals, map[string]float64{"0.0": math.Copysign(0, -1), "0.5": 0.5, "1": 1, "5": 5, "-9e999": math.Inf(-1), "'NaN'": math.NaN()})
	row.S = maybe(w, &literals, map[string]string{
		"''": "", "'1'": "1", "'5'": "5", "'05'": "05", "' 5.0'": " 5.0", "'a'": "a", "'A'": "A", "'a '": "a ", "'a' || char(0)": "a\x00", "'😀'": "😀", "'NaN'": "NaN",
	})
	row.OK = maybe(w, &literals, map[string]bool{"0": false, "1": true})
	row.Big = maybe(w, &literals, map[string]eddy.BigInt{"-1": -1, "5": 5, "9007199254740992": 1 << 53, "9007199254740993": 1<<53 + 1})
	row.Blob = maybe(w, &literals, map[string][]byte{"x''": {}, "x'00'": {0}, "x'35'": {'5'}, "x'ff'": {255}})
	if x := maybe(w, &literals, integers); x != nil || w.IntN(2) == 0 {
		row.N = &nested{x}
	}
	must(w.t, w.write(func(tx *eddy.Writer) (err error) {
		at := id
		if at == "" || w.table.Replace(tx, at, row) != nil { // it may have been deleted
			if at, err = w.table.Insert(tx, row); err != nil {
				return err
			}
		}
		row, err = w.table.Get(tx, at)
		return err
	}))
	w.ids = append(w.ids, row.ID)
	s, _, err := w.plain.Prepare(fmt.Sprintf(`INSERT INTO t VALUES ('%s', ?, %s)`, row.ID, strings.Join(literals, ", ")))
	must(w.t, err)
	defer s.Close()
	must(w.t, w.plain.Exec(fmt.Sprintf(`DELETE FROM t WHERE _id = '%s'`, row.ID)))
	must(w.t, s.BindFloat(1, row.CreationTime))
	must(w.t, s.Exec())
}

// change makes one random write to both tables.
func (w *twin) change() {
	if w.IntN(3) > 0 {
		w.put(pick(w, "", pick(w, w.ids...)))
		return
	}
	sql := pick(w, `UPDATE t SET i = "n.x", "n.x" = i`, `UPDATE t SET ok = NOT ok`, `UPDATE t SET s = '5', f = 0.5`, `DELETE FROM t`)
	sql += ` WHERE ` + w.condition("t") + ` AND ` + w.condition("t")
	must(w.t, w.plain.Exec(sql))
	changes := int(w.plain.Changes())
	later, ordered := w.statement()
	want := w.expected(later, ordered)
	must(w.t, w.write(func(tx *eddy.Writer) error {
		if n, err := eddysql.Exec(tx, sql); err != nil || n != changes {
			return fmt.Errorf("%s: wrote %d rows, want %d: %w", sql, n, changes, err)
		}
		if got, err := actual(tx, later, ordered); err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("%s, then %s: got %d rows, want %d: %w", sql, later, len(got), len(want), err)
		}
		return nil
	}))
}

func (w *twin) column(table string) string {
	return table + "." + pick(w, "i", "i", "f", "s", "s", "ok", "big", "blob", `"n.x"`)
}

func (w *twin) constant() string {
	return pick(w, "NULL", "-1", "0", "1", "1", "5", "5", "0.5", "5.0", "-0.0", "9e999", "true", "9007199254740992", "9007199254740993", "9007199254740992.0",
		"''", "'1'", "'5'", "'5'", "'05'", "'a'", "'a'", "'A'", "'NaN'", "'a' || char(0)", "'\uffff'", "CAST(x'ff' AS TEXT)",
		"x''", "x'35'", "CAST(5 AS INTEGER)", "CAST(5 AS TEXT)", "CAST('5' AS REAL)")
}

func (w *twin) operator() string {
	return pick(w, " = ", " = ", " = ", " IS ", " < ", " <= ", " > ", " >= ", " <> ")
}

func (w *twin) collation() string { return pick(w, "", "", "", " COLLATE NOCASE", " COLLATE RTRIM") }

func (w *twin) condition(table string) string {
	column := w.column(table)
	switch w.IntN(20) {
	case 0:
		return column + pick(w, " IS NULL", " IS NOT NULL", "", " GLOB 'a*'", " GLOB '5*'", " LIKE 'a%'")
	case 1, 2:
		return fmt.Sprintf("%s IN (%s, %s, %s)", column, w.constant(), w.constant(), w.constant())
	case 3:
		return fmt.Sprintf("%s IN (SELECT %s FROM t sub WHERE %s)", column, w.column("sub")+w.collation(), w.condition("sub"))
	case 4:
		return fmt.Sprintf("%s BETWEEN %s AND %s", column, w.constant(), w.constant())
	case 5:
		return fmt.Sprintf("(%s OR %s)", w.condition(table), w.condition(table))
	case 6:
		return column + w.operator() + w.constant() + pick(w, " COLLATE NOCASE", " COLLATE RTRIM")
	case 7:
		return fmt.Sprintf("(%s, %s)%s(%s, %s)", column, w.column(table), w.operator(), w.constant(), w.constant())
	case 8:
		return table + "._id" + pick(w, " = ", " > ") + pick(w, w.constant(), "'"+string(pick(w, w.ids...))+"'")
	case 9:
		return w.constant() + w.operator() + column
	case 10:
		return fmt.Sprintf("(%s, %s) IN (SELECT %s, %s FROM t sub)", column+w.collation(), w.column(table)+w.collation(),
			w.column("sub")+w.collation(), w.column("sub")+w.collation())
	case 11:
		return fmt.Sprintf("(%s, %s) IN (VALUES (%s, %s), (%s, %s))", column+w.collation(), w.column(table)+w.collation(),
			w.constant()+w.collation(), w.constant(), w.constant(), w.constant()+w.collation())
	case 12:
		return fmt.Sprintf("(%s, %s)%s(SELECT %s, %s)", column+w.collation(), w.column(table)+w.collation(), w.operator(),
			w.constant()+w.collation(), w.constant()+w.collation())
	}
	return column + w.operator() + w.constant()
}

// shown tells any two values apart.
func shown(columns ...string) string {
	for i, column := range columns {
		columns[i] = fmt.Sprintf("typeof(%s) || hex(%[1]s)", column)
	}
	return strings.Join(columns, " || ' ' || ")
}

// statement returns a SELECT of one text column, and whether its order is fixed.
func (w *twin) statement() (sql string, ordered bool) {
	where := " WHERE " + w.condition("a")
	for w.IntN(3) == 0 {
		where += " AND " + w.condition("a")
	}
	x, y, direction := w.column("a"), w.column("a"), pick(w, "", " DESC")
	switch w.IntN(11) {
	case 0, 8, 9:
		on := w.column("b") + w.operator() + x + pick(w, "", " AND "+w.column("b")+" = "+y, " AND "+w.condition("b"))
		return fmt.Sprintf("SELECT concat(a._id, '-', b._id) FROM t a %s JOIN t b ON %s%s",
			pick(w, "", "", "LEFT", "CROSS", "RIGHT", "FULL"), on, pick(w, where, where, "", " WHERE "+w.condition("b"))), false
	case 1:
		return fmt.Sprintf("SELECT %s FROM t a%s GROUP BY %s", shown(x, "count(*)", "max("+y+")"), pick(w, "", where), x), false
	case 2:
		return fmt.Sprintf("SELECT _id FROM t a%s AND %sEXISTS (SELECT 1 FROM t b WHERE %s%s%s)", where, pick(w, "", "NOT "), w.column("b"), w.operator(), x), false
	case 3:
		return fmt.Sprintf("SELECT %s FROM t a%s ORDER BY %s%s, %s%s LIMIT %d", shown(x, y), pick(w, "", where),
			x, direction, y, pick(w, direction, "", " NULLS LAST"), 1+w.IntN(9)), true
	case 4:
		return fmt.Sprintf("SELECT _id FROM t a%s ORDER BY %s_creationTime%s LIMIT %d OFFSET %d", where,
			pick(w, "", x+direction+", "), direction, 1+w.IntN(5), w.IntN(2)), true
	case 5:
		return fmt.Sprintf("WITH d(v) AS (SELECT DISTINCT %s FROM t a%s) SELECT %s FROM d", x, where, shown("v")), false
	case 6:
		return fmt.Sprintf("SELECT _id || rank() OVER (PARTITION BY %s ORDER BY %s%s) FROM t a%s", x, y, direction, where), false
	case 7:
		return fmt.Sprintf("SELECT %s FROM (SELECT %s(%s) AS v FROM t a%s)", shown("v"), pick(w, "min", "max"), x, pick(w, "", where)), true
	}
	return "SELECT " + shown("_id", x) + " FROM t a" + where, false
}

func (w *twin) expected(sql string, ordered bool) []string {
	s, _, err := w.plain.Prepare(sql)
	must(w.t, err)
	defer s.Close()
	var rows []string
	for s.Step() {
		rows = append(rows, s.ColumnText(0))
	}
	if must(w.t, s.Err()); !ordered {
		slices.Sort(rows)
	}
	return rows
}

func actual(q eddy.Source, sql string, ordered bool) ([]string, error) {
	nullable, err := eddysql.Query[*string](q, sql)
	var rows []string
	for _, row := range nullable {
		if row == nil {
			row = new("")
		}
		rows = append(rows, *row)
	}
	if !ordered {
		slices.Sort(rows)
	}
	return rows, err
}

func (w *twin) compare(sql string, ordered bool) {
	want := w.expected(sql, ordered)
	var got []string
	err := w.read(func(q *eddy.Reader) (err error) {
		got, err = actual(q, sql, ordered)
		return err
	})
	if err != nil || !slices.Equal(got, want) {
		w.t.Fatalf("%s\ngot  %d rows %.600s, %v\nwant %d rows %.600s", sql, len(got), fmt.Sprint(got), err, len(want), fmt.Sprint(want))
	}
}

func TestRandomStatementsAgreeWithPlainSQLite(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w := newTwin(t, seed)
			for range 30 {
				w.put("")
			}
			for range 300 {
				w.compare(w.statement())
			}

			type live struct {
				*watch
				sql, last string
				ordered   bool
			}
			all := make([]live, 20)
			for i := range all {
				sql, ordered := w.statement()
				all[i] = live{sql: sql, ordered: ordered, watch: w.watchFunc(func(q *eddy.Reader) (any, error) { return actual(q, sql, ordered) })}
			}
			for range 25 {
				for i := range all {
					if s, want := &all[i], fmt.Sprint(w.expected(all[i].sql, all[i].ordered)); want != s.last {
						s.last = want
						s.next(want)
					}
				}
				w.change()
			}
		})
	}
}
