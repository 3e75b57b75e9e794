package engine

import (
	"context"
	"reflect"

	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// system is one of the engine's own tables. Its rows commit like any others, but
// their ids are any strings, and no limit, rule or policy applies to them.
type system[T any] struct {
	*store.Table
	def store.TableDef
}

// systemDoc is the first part of a system row.
type systemDoc struct {
	ID string `json:"_id"`
	// Created is in Unix milliseconds.
	Created float64 `json:"_creationTime"`
}

// systemTables begin with an underscore, which an application's tables cannot.
type systemTables struct {
	receipts   system[receipt]
	ledgers    system[ledger]
	jobs       system[job]
	signals    system[signal]
	migrations system[migrationState]
	rules      system[uniqueRules]
}

// declare returns the tables' definitions, and what binds them once they are stored.
func (s *systemTables) declare() ([]store.TableDef, func(stored func(string) *store.Table)) {
	defs := []store.TableDef{
		s.receipts.declare("_receipts", "client", "seq"),
		s.ledgers.declare("_ledgers"),
		s.jobs.declare("_jobs", "due"),
		s.signals.declare("_signals"),
		s.migrations.declare("_migrations"),
		s.rules.declare(rulesTable),
	}
	return defs, func(stored func(string) *store.Table) {
		s.receipts.Table, s.ledgers.Table = stored(s.receipts.def.Name), stored(s.ledgers.def.Name)
		s.jobs.Table, s.signals.Table = stored(s.jobs.def.Name), stored(s.signals.def.Name)
		s.migrations.Table, s.rules.Table = stored(s.migrations.def.Name), stored(s.rules.def.Name)
	}
}

// declare gives the table one index of its own, if there are columns for it.
func (s *system[T]) declare(name string, columns ...string) store.TableDef {
	rowType, err := value.TypeOf(reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	s.def = store.TableDef{Name: name, Type: rowType}
	if len(columns) > 0 {
		index := store.IndexDef{Name: "by_" + columns[0]}
		for _, column := range columns {
			index.Columns = append(index.Columns, value.Path{column})
		}
		s.def.Indexes = []store.IndexDef{index}
	}
	return s.def
}

func (s *system[T]) ownIndex() *store.Index { return s.Indexes[2] }

// held is a system row as it was read. The zero held is no row.
type held[T any] struct {
	row    T
	stored store.Row
}

func (h held[T]) exists() bool { return h.stored.Exists() }

func (s *system[T]) decode(stored store.Row) (h held[T], err error) {
	if h.stored = stored; stored.Exists() {
		h.row, err = value.Decode[T](stored.JSON)
	}
	return h, err
}

func (s *system[T]) get(c *Call, id string) (held[T], error) {
	stored, err := c.ownReader().Get(s.Table, id)
	if err != nil {
		return held[T]{}, err
	}
	return s.decode(stored)
}

// scan returns at most limit rows whose keys in index, after its prefix, lie in span.
func (s *system[T]) scan(c *Call, index *store.Index, span store.Interval, limit int) ([]held[T], error) {
	stored, err := c.rows(&query.Plan{Index: index, Span: span}, index.Prefix, limit)
	rows := make([]held[T], len(stored))
	for i := 0; err == nil && i < len(rows); i++ {
		rows[i], err = s.decode(stored[i])
	}
	return rows, err
}

// put writes row in the place of before.
func (s *system[T]) put(c *Call, before held[T], row T) (*store.Change, error) {
	encoded, err := value.Encode(&row)
	if err != nil {
		return nil, err
	}
	change := s.NewChange(before.stored, encoded)
	c.tx.Write(change)
	return change, nil
}

func (s *system[T]) remove(c *Call, row held[T]) { c.tx.Write(s.NewChange(row.stored, "")) }

// newDoc returns the start of a system row that is made now.
func (e *Engine) newDoc(id string) systemDoc {
	return systemDoc{id, float64(e.committer.Now()) / 1000}
}

// transact commits a mutation of the engine's own, which waits out a lapse.
func (e *Engine) transact(ctx context.Context, run func(*Call) error) error {
	_, err := e.transactFor(ctx, func(c *Call) (any, error) { return nil, run(c) })
	return err
}

// transactFor also returns what the run that committed returned.
func (e *Engine) transactFor(ctx context.Context, run func(*Call) (any, error)) (any, error) {
	outcome := e.commit(ctx, func(tx *commit.Tx) (any, error) { return run(e.mutationCall(tx, e.System)) })
	return outcome.Value, outcome.Err
}
