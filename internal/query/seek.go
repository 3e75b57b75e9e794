package query

import (
	"fmt"

	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// CompileSeeks returns a plan with no intervals, for a caller that works out its
// own and looks at only those columns. Its filter is the table's restriction.
func CompileSeeks(schema Schema, index *store.Index, columns []value.Path) (*Plan, error) {
	d := newDraft(index)
	if err := (compiler{schema: schema}).refine(d, Refinement{}); err != nil {
		return nil, fmt.Errorf("reading table %q: %w", index.Table.Name, err)
	}
	d.need(index.Columns...)
	d.need(columns...)
	return d.Plan, nil
}
