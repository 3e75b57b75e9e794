package query

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// Schema is what a spec's names are looked up in.
type Schema interface {
	// Table returns nil for a name that is not declared.
	Table(name string) *store.Table
	// Restriction returns the filter that the caller's reads of t must pass, or
	// nil. It is asked for every table that a plan can reach.
	Restriction(t *store.Table) (*Filter, error)
	// CheckID is a value.IDCheck.
	CheckID(rowType reflect.Type, id string) error
}

// maxIntervals bounds how many intervals the In terms of one range may make.
const maxIntervals = 4096

// Compile checks spec and returns its plan. A mistake is an error, never a
// wider read. The plan of a page has no window yet; see Sealer.
func Compile(schema Schema, spec *Spec) (*Plan, error) {
	plan, err := compiler{schema: schema}.spec(spec)
	if err != nil {
		return nil, fmt.Errorf("reading table %q: %w", spec.Table, err)
	}
	return plan, nil
}

type compiler struct {
	schema Schema
	// trusted is set inside a restriction, which may look at any row.
	trusted bool
	depth   int
}

// draft is a plan under construction.
type draft struct {
	*Plan
	// equal holds each combination of keys for the index's first fixed columns.
	equal []string
	fixed int
	// varied marks the fixed columns that have several values.
	varied  []bool
	bounded bool
	// order is the columns that make up the order key.
	order []value.Path
}

func newDraft(index *store.Index) *draft {
	plan := &Plan{Index: index, Span: store.Under(""), Limit: NoLimit, Columns: Columns{}}
	return &draft{Plan: plan, equal: []string{""}}
}

func (c compiler) table(name string) (*store.Table, error) {
	if t := c.schema.Table(name); t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("this database has no table %q", name)
}

func (c compiler) spec(spec *Spec) (*Plan, error) {
	table, err := c.table(spec.Table)
	if err != nil {
		return nil, err
	}
	if spec.Page != nil && spec.Limit != nil {
		return nil, errors.New("a page cannot have a limit; set its size")
	}
	var d *draft
	if spec.Targets != nil {
		d, err = c.targets(spec, table)
	} else if d, err = c.rows(spec, table); err == nil {
		err = c.output(d, spec.Shape, table, spec.Single)
	}
	if err != nil {
		return nil, err
	}
	if spec.Page != nil {
		if d.Summary != nil {
			return nil, errors.New("a summary cannot be paged")
		}
		d.binding = keyBuilder(nil).strings(d.Index.Identity).strings(d.equal...).flags(d.Desc).sort(d.Sort)
	}
	return d.Plan, nil
}

// rows compiles which rows of an index a spec reads, and in what order.
func (c compiler) rows(spec *Spec, table *store.Table) (*draft, error) {
	index := table.Index(spec.Index)
	if index == nil {
		return nil, fmt.Errorf("there is no index %q; declare indexes before opening the database", spec.Index)
	}
	d := newDraft(index)
	if err := c.terms(d, spec.Terms); err != nil {
		return nil, fmt.Errorf("index %q: %w", spec.Index, err)
	}
	if err := c.refine(d, spec.Refinement); err != nil {
		return nil, err
	}
	for _, keys := range d.equal {
		d.Prefixes = append(d.Prefixes, d.Index.Prefix+keys)
	}
	return d, nil
}

// terms turns equalities and then bounds into prefixes and a span.
func (c compiler) terms(d *draft, terms []Term) error {
	var hasLower, hasUpper bool
	for _, term := range terms {
		equality := term.Op == OpEq || term.Op == OpIn
		columns := d.Index.Order()
		switch {
		case equality && d.bounded:
			return errors.New("an equality follows a bound; put equalities first")
		case equality && d.fixed == len(d.Index.Columns):
			return fmt.Errorf("there are more equalities than its %d columns", len(d.Index.Columns))
		}
		keys, err := c.constantKeys(d.Index.Table, columns[d.fixed], term)
		if err != nil {
			return err
		}
		if equality {
			if err := d.fix(keys); err != nil {
				return err
			}
			continue
		}
		lower, upper := term.Op != OpLt && term.Op != OpLte, term.Op != OpGt && term.Op != OpGte
		if lower && hasLower || upper && hasUpper {
			return fmt.Errorf("column %q has two bounds on one side", columns[d.fixed])
		}
		span := termSpan(term, keys[0])
		hasLower, hasUpper, d.bounded = hasLower || lower, hasUpper || upper, true
		d.Span = store.Interval{Start: max(d.Span.Start, span.Start), End: min(d.Span.End, span.End)}
	}
	return nil
}

func (d *draft) fix(keys []string) error {
	if len(d.equal)*len(keys) > maxIntervals {
		return eddytype.Errorf(eddytype.CodeLimit, "In asks for more than %d intervals of an index; read them in parts", maxIntervals)
	}
	combined := make([]string, 0, len(d.equal)*len(keys))
	for _, prefix := range d.equal {
		for _, key := range keys {
			combined = append(combined, prefix+key)
		}
	}
	d.equal, d.fixed, d.varied = combined, d.fixed+1, append(d.varied, len(keys) > 1)
	return nil
}

// termSpan returns the keys that pass a bound, whatever keys follow them. Index
// bounds and filters both go through it, so they cannot disagree.
func termSpan(term Term, key string) store.Interval {
	span := store.Under("")
	switch term.Op {
	case OpGt:
		span.Start = key + value.KeyEnd
	case OpGte:
		span.Start = key
	case OpLt:
		span.End = key
	case OpLte:
		span.End = key + value.KeyEnd
	default:
		prefix, _ := term.Value.Text()
		span.Start, span.End = value.PrefixKeys(prefix)
	}
	return span
}

// constantKeys checks a term against its column, and returns the sorted keys of
// its constants.
func (c compiler) constantKeys(table *store.Table, column value.Path, term Term) ([]string, error) {
	columnType, err := table.Type.Column(column)
	if err != nil {
		return nil, err
	}
	if term.Err != nil {
		return nil, fmt.Errorf("column %q: %w", column, term.Err)
	}
	constants, want, declared := []value.JSON{term.Value}, columnType.Kind(), columnType
	switch {
	case term.Op == OpIn && !term.Value.IsArray():
		return nil, fmt.Errorf("column %q: In needs a slice, got %v", column, term.Value.Kind())
	case term.Op == OpIn:
		constants = slices.Collect(term.Value.Items())
	case term.Op == OpContains && want == value.KindArray:
		columnType = columnType.Deref().Elem
		want = columnType.Kind()
	case term.Op == OpContains && want != value.KindString && want != value.KindAny:
		return nil, fmt.Errorf("column %q holds %v; Contains needs a string or a slice", column, want)
	}
	keys := make([]string, len(constants))
	for i, constant := range constants {
		if kind := constant.Kind(); kind != want && kind != value.KindNull && want != value.KindAny {
			return nil, fmt.Errorf("column %q holds %v, and cannot be compared with %v", column, want, kind)
		}
		exact := term.Op == OpEq || term.Op == OpIn || term.Op == OpContains && columnType != declared
		if id, ok := constant.Text(); ok && exact && columnType.Deref().Form == value.FormID {
			if err := c.schema.CheckID(columnType.Deref().RowType, id); err != nil {
				return nil, err
			}
		}
		keys[i] = value.Key(constant)
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

// refine adds the filter, with the table's restriction, the order and the limit.
func (c compiler) refine(d *draft, r Refinement) (err error) {
	if d.Filter, err = c.filter(d, r.Filter); err != nil {
		return err
	}
	if !c.trusted {
		restriction, err := c.schema.Restriction(d.Index.Table)
		if err != nil {
			return err
		}
		c.trusted = true
		allowed, err := c.filter(d, restriction)
		if err != nil {
			return fmt.Errorf("read policy: %w", err)
		}
		d.Filter = combine(OpAnd, allowed, d.Filter)
	}
	keys, err := sortKeys(d.Index.Table, r)
	if err != nil {
		return err
	}
	d.sortBy(keys, r.Desc)
	return d.limit(r.Limit)
}

func (d *draft) limit(n *int) error {
	switch {
	case n == nil:
	case *n < 0:
		return eddytype.Errorf(eddytype.CodeInvalidArguments, "a limit cannot be negative, got %d", *n)
	case d.Limit == NoLimit || *n < d.Limit:
		d.Limit = *n
	}
	return nil
}

// sortKeys returns the order that r names, or nil. Ties go by creation, in the
// direction of the last column, as they would in an index.
func sortKeys(table *store.Table, r Refinement) ([]SortKey, error) {
	var keys []SortKey
	for _, name := range r.Order {
		name, desc := strings.CutPrefix(name, "-")
		keys = append(keys, SortKey{value.ParsePath(name), desc != r.Desc})
		if err := CheckOrdered(table.Type, keys[len(keys)-1].Column); err != nil {
			return nil, err
		}
	}
	if keys == nil {
		return nil, nil
	}
	last := keys[len(keys)-1]
	if !slices.Equal(last.Column, value.CreationTimePath) {
		keys = append(keys, SortKey{value.CreationTimePath, last.Desc})
	}
	return append(keys, SortKey{value.IDPath, last.Desc}), nil
}

// CheckOrdered says why rows cannot be ordered by a column, if they cannot.
func CheckOrdered(row *value.Type, column value.Path) error {
	t, err := row.Column(column)
	if err == nil && (t.Kind() == value.KindArray || t.Kind() == value.KindObject) {
		return fmt.Errorf("column %q holds %v, which has no order; name a field inside it", column, t.Kind())
	}
	return err
}

// sortBy moves to an index that gives the order, if one covers the same rows.
// Otherwise the rows are sorted in memory.
func (d *draft) sortBy(keys []SortKey, desc bool) {
	if keys == nil || d.Index.IsByID() {
		d.Desc, d.order = desc, d.Index.Order()[d.fixed:]
		return
	}
	fixed := d.Index.Columns[:d.fixed]
	keys = slices.DeleteFunc(keys, func(by SortKey) bool {
		i := slices.IndexFunc(fixed, func(column value.Path) bool { return slices.Equal(column, by.Column) })
		return i >= 0 && !d.varied[i]
	})
	oneWay := true
	for _, by := range keys {
		d.order, oneWay = append(d.order, by.Column), oneWay && by.Desc == keys[0].Desc
	}
	if oneWay && (!d.bounded || slices.Equal(d.order[0], d.Index.Order()[d.fixed])) {
		want := slices.Concat(fixed, d.order)
		for _, index := range d.Index.Table.Indexes {
			if slices.EqualFunc(index.Order(), want, slices.Equal) {
				d.Index, d.Desc = index, keys[0].Desc
				return
			}
		}
	}
	d.Sort = keys
	d.need(d.order...)
}

// need notes columns of the plan's own table as relevant.
func (p *Plan) need(columns ...value.Path) {
	for _, column := range columns {
		known := slices.ContainsFunc(p.Columns, func(c value.Path) bool { return slices.Equal(c, column) })
		if p.Columns != nil && !known {
			p.Columns = append(p.Columns, column)
		}
	}
}

// show notes columns of the plan's output rows as relevant.
func (p *Plan) show(columns ...value.Path) {
	for _, column := range columns {
		switch {
		case p.Via == nil:
			p.need(column)
		case len(column) > 0 && column[0] == LinkColumn:
			p.need(column[1:])
		default:
			p.Via.Plan.need(column)
		}
	}
}
