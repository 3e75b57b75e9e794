package engine

import (
	"errors"
	"fmt"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// Relation declares a relation.
type Relation struct {
	query.Relation
	OnDelete OnDelete
}

// OnDelete says what becomes of a row when its target is deleted.
type OnDelete uint8

// The choices, which eddy.OnDelete describes.
const (
	Dangle OnDelete = iota
	Restrict
	Cascade
	SetNull
)

// reference is a relation that writes keep whole.
type reference struct {
	*Relation
	source *table
	// toTarget leads from a source row, and toSources back from a target row.
	toTarget, toSources *query.Join
}

func (r *reference) String() string { return fmt.Sprintf("%s.%s", r.Source, r.From) }

func (e *Engine) bindRelation(r *Relation) error {
	toTarget, err := query.CompileJoin(unrestricted{e}, &r.Relation)
	if err != nil || r.OnDelete == Dangle && !r.Required {
		return err
	}
	ref := &reference{Relation: r, source: e.tables[r.Source], toTarget: toTarget}
	back := &query.Relation{Source: r.Target, From: r.To, Target: r.Source, To: r.From, Many: true}
	column, _ := ref.source.Type.Column(toTarget.From)
	switch ref.toSources, err = query.CompileJoin(unrestricted{e}, back); {
	case r.Many:
		err = errors.New("they belong on the ToOne relation that leads the other way")
	case r.OnDelete == SetNull && (r.Required || !column.Nullable()):
		err = errors.New("SetNull needs a column that may be null")
	}
	if err != nil {
		return fmt.Errorf("the rules of relation %v: %w", ref, err)
	}
	ref.source.references = append(ref.source.references, ref)
	e.tables[r.Target].referrers = append(e.tables[r.Target].referrers, ref)
	return nil
}

// related returns at most limit of the rows that join leads to from row.
func (c *Call) related(join *query.Join, row value.JSON, limit int) ([]store.Row, error) {
	prefix, ok := join.Prefix(row)
	if !ok {
		return nil, nil
	}
	return c.under(join.Plan.Index, prefix, limit)
}

// keepReferences enforces the rules that bear on a change that was just written.
func (c *Call) keepReferences(t *table, before, after value.JSON) error {
	for _, ref := range t.references {
		key := after.Get(ref.toTarget.From)
		if after == "" || before != "" && key == before.Get(ref.toTarget.From) || key.Kind() == value.KindNull && !ref.Required {
			continue
		}
		targets, err := c.related(ref.toTarget, after, 1)
		if err != nil {
			return err
		}
		if len(targets) == 0 {
			return eddytype.Errorf(eddytype.CodeRelation, "%v must lead to a row of table %q, and there is none", ref, ref.Target)
		}
	}
	for _, ref := range t.referrers {
		if before != "" && before.Get(ref.toSources.From) != after.Get(ref.toSources.From) {
			if err := c.loseTarget(ref, before, after == ""); err != nil {
				return err
			}
		}
	}
	return nil
}

// loseTarget deals with the rows that led to a target whose key is gone.
func (c *Call) loseTarget(ref *reference, target value.JSON, deleted bool) error {
	restricted := !deleted || ref.OnDelete <= Restrict
	limit := c.engine.Limits.WriteRows
	if restricted {
		limit = 1
	}
	sources, err := c.related(ref.toSources, target, limit)
	if err != nil || len(sources) == 0 {
		return err
	}
	// Where the key is not unique, another target may remain.
	if others, err := c.related(ref.toTarget, sources[0].JSON, 1); err != nil || len(others) > 0 {
		return err
	}
	if restricted {
		return eddytype.Errorf(eddytype.CodeRelation, "%v still leads to this row of table %q; change or delete those rows first", ref, ref.Target)
	}
	for _, source := range sources {
		// What followed from an earlier source may have changed this one.
		row, err := c.ownReader().Get(ref.source.Table, source.ID())
		var after value.JSON
		if err == nil && row.Exists() && ref.OnDelete == SetNull {
			after, err = ref.source.Type.Conform(row.JSON.Set(ref.toTarget.From, value.Null), value.Decoder{})
		}
		if err == nil {
			err = c.change(ref.source, row, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
