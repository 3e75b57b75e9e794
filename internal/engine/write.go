package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// A write that fails leaves no trace, so a mutation may handle its error and go on.

func (c *Call) writable(name string) (*table, error) {
	switch t := c.engine.tables[name]; {
	case c.reader.Context.Err() != nil:
		return nil, context.Cause(c.reader.Context)
	case c.tx == nil:
		return nil, errors.New("only a mutation can write")
	case t == nil:
		return nil, fmt.Errorf("this database has no table %q", name)
	default:
		return t, nil
	}
}

// EncodeRow returns the JSON of a value of a table's row type.
func (c *Call) EncodeRow(tableName string, row any) (value.JSON, error) {
	encoded, err := (&value.Encoder{CheckID: c.engine.checkID}).Encode(row)
	if err != nil {
		return "", invalidRow(tableName, err)
	}
	return encoded, nil
}

func invalidRow(table string, cause error) error {
	return eddytype.Errorf(eddytype.CodeInvalidRow, "invalid row for table %q: %v", table, cause)
}

// withSystemColumns returns row with that id and creation time.
func withSystemColumns(row, id, created value.JSON) value.JSON {
	out := append(make([]byte, 0, len(row)+80), '{')
	out = append(value.AppendName(out, value.IDPath[0]), id...)
	out = append(value.AppendName(out, value.CreationTimePath[0]), created...)
	for name, v := range row.Members() {
		if name != value.IDPath[0] && name != value.CreationTimePath[0] {
			out = append(value.AppendName(out, name), v...)
		}
	}
	return value.JSON(append(out, '}'))
}

// Insert adds a row from EncodeRow, and returns its id.
func (c *Call) Insert(tableName string, row value.JSON) (string, error) {
	t, err := c.writable(tableName)
	if err != nil {
		return "", err
	}
	id := value.NewID(t.Number)
	if err := c.insert(t, id, row); err != nil {
		return "", err
	}
	return id, nil
}

// InsertAs is Insert with an id that a client made.
func (c *Call) InsertAs(tableName, id string, row value.JSON) error {
	t, existing, err := c.stored(tableName, id)
	switch {
	case err != nil:
		return err
	case existing.Exists():
		return notUnique(t.ByID())
	}
	return c.insert(t, id, row)
}

func (c *Call) insert(t *table, id string, row value.JSON) error {
	return c.write(t, store.Row{}, withSystemColumns(row, value.String(id), value.Number(c.engine.newDoc(id).Created)))
}

// Current returns a row that is about to be replaced.
func (c *Call) Current(tableName, id string) (value.JSON, error) {
	t, row, err := c.current(tableName, id)
	if err == nil {
		c.last.table, c.last.id, c.last.row = t, id, row
	}
	return row.JSON, err
}

// stored reads a row whether or not the caller may see it.
func (c *Call) stored(tableName, id string) (t *table, row store.Row, err error) {
	if t, err = c.writable(tableName); err == nil {
		err = t.checkID(id)
	}
	if err == nil {
		row, err = c.ownReader().Get(t.Table, id)
	}
	return t, row, err
}

// current treats a row that the caller may not see as one that does not exist.
func (c *Call) current(tableName, id string) (*table, store.Row, error) {
	if last := &c.last; last.id == id && last.id != "" && last.table.Name == tableName && c.reader.Context.Err() == nil {
		last.id = ""
		return last.table, last.row, nil
	}
	t, row, err := c.stored(tableName, id)
	visible := row.Exists()
	if err == nil && visible {
		visible, err = c.visible(t, id)
	}
	if err == nil && !visible {
		err = NotFound(tableName)
	}
	if err != nil {
		return nil, store.Row{}, err
	}
	return t, row, nil
}

// ownReader is for the reads that a write needs. The limit on writes bounds them.
func (c *Call) ownReader() *query.Reader {
	return &query.Reader{Context: c.reader.Context, Source: c.reader.Source, Limit: c.reader.Limit}
}

// Replace puts a row from EncodeRow in the place of the one with that id.
func (c *Call) Replace(tableName, id string, row value.JSON) error {
	t, before, err := c.current(tableName, id)
	if err != nil {
		return err
	}
	return c.write(t, before, withSystemColumns(row, before.JSON.Get(value.IDPath), before.JSON.Get(value.CreationTimePath)))
}

// Upsert replaces the row that has row's values in a unique index, or inserts
// row if there is none. It returns the id.
func (c *Call) Upsert(tableName, indexName string, row value.JSON) (string, error) {
	t, err := c.writable(tableName)
	if err != nil {
		return "", err
	}
	if index := t.Index(indexName); index != nil {
		if key, ok := index.UniqueKey(row); ok {
			existing, err := c.under(index, key, 1)
			if err != nil {
				return "", err
			}
			if len(existing) > 0 {
				return c.replaceRival(t, index, existing[0].ID(), row)
			}
		}
	}
	return c.Insert(tableName, row)
}

func (c *Call) replaceRival(t *table, index *store.Index, id string, row value.JSON) (string, error) {
	visible, err := c.visible(t, id)
	if err == nil && !visible {
		err = notUnique(index)
	}
	if err == nil {
		err = c.Replace(t.Name, id, row)
	}
	if err != nil {
		return "", err
	}
	return id, nil
}

// Delete removes the row with that id.
func (c *Call) Delete(tableName, id string) error {
	t, before, err := c.current(tableName, id)
	if err != nil {
		return err
	}
	return c.write(t, before, "")
}

// under returns at most limit of the rows whose keys in index begin with prefix,
// whether or not the caller may see them.
func (c *Call) under(index *store.Index, prefix string, limit int) ([]store.Row, error) {
	return c.rows(&query.Plan{Index: index, Span: store.Under("")}, prefix, limit)
}

func (c *Call) rows(plan *query.Plan, prefix string, limit int) (rows []store.Row, err error) {
	err = c.ownReader().Scan(plan, []string{prefix}, query.Window{}, func(_ string, row store.Row) bool {
		rows = append(rows, row)
		return len(rows) < limit
	})
	return rows, err
}

// write changes one row, and all that relations make follow from it. Policies
// judge the first alone, as what follows is the schema's doing.
func (c *Call) write(t *table, before store.Row, after value.JSON) error {
	if err := c.permit(t, before.JSON, after); err != nil {
		return err
	}
	savepoint, written := c.tx.Savepoint(), c.written
	err := c.change(t, before, after)
	if c.last.id = ""; err != nil {
		c.tx.Rollback(savepoint)
		c.written = written
		clear(c.policy.filters)
	}
	return err
}

func (c *Call) change(t *table, before store.Row, after value.JSON) error {
	if after == before.JSON {
		return nil
	}
	if err := c.charge(t.Name, after); err != nil {
		return err
	}
	if after != "" {
		if err := errors.Join(t.validate(after), c.checkUnique(t, before.JSON, after)); err != nil {
			return err
		}
	}
	change := t.NewChange(before, after)
	if err := c.keepRules(t, change); err != nil {
		return err
	}
	c.tx.Write(change)
	c.policy.wrote(t.Table)
	return c.keepReferences(t, before.JSON, after)
}

func (c *Call) charge(table string, row value.JSON) error {
	limits := &c.engine.Limits
	c.written.Rows++
	c.written.Bytes += len(row)
	const wayOut = "split the work into several mutations, or raise Limits."
	switch {
	case len(row) > limits.RowBytes:
		return eddytype.Errorf(eddytype.CodeLimit,
			"a row of %q has %d bytes, over the limit of %d; store less in it, or raise Limits.RowBytes", table, len(row), limits.RowBytes)
	case c.written.Rows > limits.WriteRows:
		return eddytype.Errorf(eddytype.CodeLimit, "more than %d rows written; "+wayOut+"WriteRows", limits.WriteRows)
	case c.written.Bytes > limits.WriteBytes:
		return eddytype.Errorf(eddytype.CodeLimit, "more than %d bytes written; "+wayOut+"WriteBytes", limits.WriteBytes)
	}
	return nil
}

func (t *table) validate(row value.JSON) error {
	for _, validator := range t.def.Validators {
		err := validator(row)
		if _, shown := errors.AsType[*eddytype.Error](err); shown {
			return err
		} else if err != nil {
			return invalidRow(t.Name, err)
		}
	}
	return nil
}

// checkUnique reads the keys that it vets, so a rival's insert is a conflict.
func (c *Call) checkUnique(t *table, before, after value.JSON) error {
	for _, index := range t.Indexes {
		key, ok := index.UniqueKey(after)
		if old, _ := index.UniqueKey(before); !ok || key == old {
			continue
		}
		rivals, err := c.under(index, key, 1)
		if err != nil {
			return err
		}
		if len(rivals) > 0 {
			return notUnique(index)
		}
	}
	return nil
}

func notUnique(index *store.Index) error {
	return &eddytype.Error{
		Code:    eddytype.CodeNotUnique,
		Message: fmt.Sprintf("another row has the same values in the unique index %v", index),
		Data:    map[string]string{"table": index.Table.Name, "index": index.Name},
	}
}
