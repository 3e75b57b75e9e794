package eddy_test

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/internal/engine"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// modelQuery is a query function, in a form that both the engine and naive can run.
type modelQuery struct {
	// delay is how long a run takes.
	delay time.Duration
	// gate, if set, counts some rows. What the run does depends on their number.
	gate *query.Spec
	// forbids, personal and switches each name the remainder of the gate's count,
	// divided by three, at which the run fails, looks at its caller, or drops its first part.
	forbids, personal, switches int
	// parts make up the result. One alone is the result itself.
	parts []modelPart
	// after is the row that the cursor of a page stands for.
	after naiveRow
}

// modelPart is a spec that is returned as a view, or else read.
type modelPart struct {
	spec *query.Spec
	read bool
}

// modelWorld is what a modelQuery is run against.
type modelWorld struct {
	part    func(modelPart) (any, error)
	count   func(*query.Spec) (float64, error)
	subject func() string
}

func (q *modelQuery) paged() bool { return q.parts[0].spec.Page != nil }

func (q *modelQuery) run(w modelWorld) (any, error) {
	parts := q.parts
	if q.gate != nil {
		count, err := w.count(q.gate)
		switch remainder := int(count) % 3; {
		case err != nil:
			return nil, err
		case remainder == q.forbids:
			return nil, eddy.ErrForbidden
		case remainder == q.personal && w.subject() == "ann":
			return "for Ann only", nil
		case remainder == q.personal && w.subject() == "bob":
			return nil, eddy.ErrForbidden
		case remainder == q.switches && len(parts) > 1:
			parts = parts[1:]
		}
	}
	values := make([]any, len(parts))
	for i, part := range parts {
		var err error
		if values[i], err = w.part(part); err != nil {
			return nil, err
		}
	}
	if len(values) == 1 {
		return values[0], nil
	}
	return map[string]any{"first": values[0], "rest": values[1:]}, nil
}

// queries draws functions, some of which have views in common.
func (d modelDice) queries(n int) (queries []*modelQuery) {
	var specs []*query.Spec
	for range n {
		specs = append(specs, d.spec(false))
	}
	count, _ := value.TypeOf(reflect.TypeFor[int]())
	for range n {
		q := &modelQuery{delay: drawOne[time.Duration](d, 0, 0, 0, 1, 3, 7) * time.Millisecond, forbids: d.IntN(6), personal: d.IntN(4), switches: d.IntN(3)}
		if d.oneIn(2) {
			table := drawOne(d, modelTables...)
			q.gate = &query.Spec{Table: table, Index: store.IndexByCreation, Single: true, Refinement: query.Refinement{Filter: d.filter(table, 1)}}
			q.gate.Shape = &query.Shape{Type: count, Parts: []query.Part{{Kind: query.PartCount}}}
		}
		for range drawOne(d, 1, 1, 1, 2, 3) {
			q.parts = append(q.parts, modelPart{drawOne(d, specs...), d.oneIn(4)})
		}
		if d.oneIn(4) {
			q.parts, q.personal = []modelPart{{d.spec(true), d.oneIn(4)}}, -1 // a run with no page gives up its pin
		}
		queries = append(queries, q)
	}
	return queries
}

// policies draws read policies by subject and table. Ann's may differ from the others'.
func (d modelDice) policies() map[string]map[string]*query.Filter {
	common, ann := map[string]*query.Filter{}, map[string]*query.Filter{}
	for _, table := range modelTables {
		if d.oneIn(5) {
			common[table] = d.filter(table, 1)
		}
		if ann[table] = common[table]; d.oneIn(6) {
			ann[table] = d.filter(table, 1)
		}
	}
	return map[string]map[string]*query.Filter{"": common, "bob": common, "ann": ann}
}

type modelView struct{ value.Hole[any] }

// runOnEngine is the body of the model's query function.
func (q *modelQuery) runOnEngine(r *eddy.Reader) (any, error) {
	if q.delay > 0 {
		select {
		case <-time.After(q.delay):
		case <-r.Context().Done():
		}
	}
	call := engine.CallOf(r)
	return q.run(modelWorld{
		subject: func() string { return r.Identity().Subject },
		count: func(spec *query.Spec) (float64, error) {
			encoded, err := call.Read(&engine.View{Spec: *spec})
			count, _ := encoded.Float()
			return count, err
		},
		part: func(part modelPart) (any, error) {
			switch {
			case !part.read:
				return modelView{value.NewHole[any](&engine.View{Spec: *part.spec})}, nil
			case part.spec.Single || part.spec.Page != nil:
				return call.Read(&engine.View{Spec: *part.spec})
			}
			rows := []value.JSON{}
			err := call.Each(part.spec, func(row value.JSON) bool {
				rows = append(rows, row)
				return true
			})
			return rows, err
		},
	})
}

// expect returns the query's value, or the code of its error.
func (q *modelQuery) expect(n naive, subject string, end naiveEnd) any {
	v, err := q.run(modelWorld{
		subject: func() string { return subject },
		count:   func(spec *query.Spec) (float64, error) { return n.view(spec).(float64), nil },
		part: func(part modelPart) (any, error) {
			if part.spec.Page != nil {
				return n.page(part.spec, q.after, end), nil
			}
			return n.view(part.spec), nil
		},
	})
	if err != nil {
		return modelFailure(err)
	}
	return v
}

func modelFailure(err error) string {
	if errors.Is(err, eddy.ErrForbidden) {
		return "failed: forbidden"
	}
	return "failed: " + err.Error()
}

// modelWrite is the arguments of the model's mutation, which draws its writes from Seed.
type modelWrite struct {
	Seed    uint32
	Inserts int
	IDs     map[string][]modelID
}

// modelEffect is what a mutation left of one row that it changed.
type modelEffect struct {
	Table string
	ID    modelID
	Row   *modelRow
}

type modelTx struct {
	modelDice
	*eddy.Writer
	tables map[string]*eddy.Table[modelRow]
	// before holds the rows that were written, as they first were.
	before []modelEffect
}

func (tx *modelTx) run(args modelWrite) (effects []modelEffect, err error) {
	tx.modelDice = newModelDice(uint64(args.Seed), 0)
	tx.ids = args.IDs
	for i := range args.Inserts {
		err = errors.Join(err, tx.insert(modelTables[i%len(modelTables)]))
	}
	for range drawOne(tx.modelDice, 1, 1, 1, 2, 3, 8) * (1 - min(1, args.Inserts)) {
		err = errors.Join(err, tx.write(drawOne(tx.modelDice, modelTables...)))
	}
	for _, before := range tx.before {
		after, getErr := tx.get(before.Table, before.ID)
		if err = errors.Join(err, getErr); !reflect.DeepEqual(before, after) {
			effects = append(effects, after)
		}
	}
	return effects, err
}

func (tx *modelTx) get(table string, id modelID) (modelEffect, error) {
	row, err := tx.tables[table].Get(tx.Writer, id)
	if errors.Is(err, eddy.ErrNotFound) {
		return modelEffect{table, id, nil}, nil
	}
	return modelEffect{table, id, &row}, err
}

func (tx *modelTx) insert(table string) error {
	var row modelRow
	for column := range modelColumns {
		tx.change(table, &row, column)
	}
	id, err := tx.tables[table].Insert(tx.Writer, row)
	tx.before, tx.ids[table] = append(tx.before, modelEffect{table, id, nil}), append(tx.ids[table], id)
	return err
}

func (tx *modelTx) write(table string) error {
	kind := tx.IntN(10)
	if kind < 2 || len(tx.ids[table]) == 0 {
		if err := tx.insert(table); err != nil || !tx.oneIn(4) {
			return err
		}
		return tx.tables[table].Delete(tx.Writer, tx.before[len(tx.before)-1].ID)
	}
	before, err := tx.get(table, drawOne(tx.modelDice, tx.ids[table]...))
	if before.Row == nil {
		return err
	}
	if !slices.ContainsFunc(tx.before, func(e modelEffect) bool { return e.ID == before.ID }) {
		tx.before = append(tx.before, before)
	}
	if kind == 2 {
		return tx.tables[table].Delete(tx.Writer, before.ID)
	}
	return tx.tables[table].Update(tx.Writer, before.ID, func(row *modelRow) {
		for range drawOne(tx.modelDice, 1, 1, 2, 4) {
			tx.change(table, row, tx.IntN(modelColumns))
		}
	})
}
