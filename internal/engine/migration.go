package engine

import (
	"fmt"
	"slices"

	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/work"
)

// Migration declares a pass over a table's rows.
type Migration struct {
	Name, Table string
	Run         func(c *Call, row value.JSON) error
}

// AddMigration declares m, to run after those before it.
func (a *App) AddMigration(m *Migration) {
	taken := slices.ContainsFunc(a.Migrations, func(other *Migration) bool { return other.Name == m.Name })
	a.Fail(checkName(m.Name, migrationName, taken), "migration %q", m.Name)
	a.Migrations = append(a.Migrations, m)
}

// migrationState commits with each batch, so every row is migrated once. The
// migration covers the rows that were created before the state was.
type migrationState struct {
	systemDoc
	// After is the scan key of the last row that is done.
	After []byte `json:"after"`
	Rows  int    `json:"rows"`
	Done  bool   `json:"done"`
}

// A batch ends early once it has used this share of a mutation's limits.
const migrationBatchRows, migrationBatchShare = 1000, 8

func (e *Engine) migrate() error {
	for _, m := range e.app.Migrations {
		log := e.progress("migrating", "migration", m.Name)
		for done := false; !done; {
			out, err := e.transactFor(e.ctx, func(c *Call) (any, error) { return c.migrateBatch(m) })
			if isBuilding(err) {
				if err = e.WaitForIndexes(e.ctx); err == nil {
					continue
				}
			}
			if err != nil {
				return fmt.Errorf("migration %q: %w", m.Name, err)
			}
			state := out.(migrationState)
			if done = state.Done; !done {
				log(state.Rows)
			}
		}
	}
	return nil
}

func (c *Call) migrateBatch(m *Migration) (state migrationState, err error) {
	defer work.Recover(&err)
	e := c.engine
	found, err := e.system.migrations.get(c, m.Name)
	if state = found.row; err != nil || state.Done {
		return state, err
	}
	if !found.exists() {
		state.systemDoc = e.newDoc(m.Name)
	}
	index := e.tables[m.Table].ByCreation()
	plan := &query.Plan{Index: index, Span: store.Interval{End: value.Key(value.Number(state.Created))}}
	for range migrationBatchRows {
		// Rows are read one by one, since migrating one may change the next.
		var row store.Row
		err := c.ownReader().Scan(plan, []string{index.Prefix}, query.Window{After: string(state.After)}, func(key string, next store.Row) bool {
			state.After, row = []byte(key), next
			return false
		})
		if err != nil {
			return state, err
		}
		if state.Done = !row.Exists(); state.Done {
			break
		}
		if err := m.Run(c, row.JSON); err != nil {
			return state, fmt.Errorf("row %s: %w", row.ID(), err)
		}
		state.Rows++
		limits, used := e.Limits, c.reader.Used
		if max(used.Rows*migrationBatchShare/limits.ReadRows, used.Bytes*migrationBatchShare/limits.ReadBytes,
			c.written.Rows*migrationBatchShare/limits.WriteRows, c.written.Bytes*migrationBatchShare/limits.WriteBytes) > 0 {
			break
		}
	}
	_, err = e.system.migrations.put(c, found, state)
	return state, err
}
