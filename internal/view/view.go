// Package view evaluates a plan, and keeps its result current from the images
// of changed rows. It scans again only for rows that slide in under a limit and
// for relations that it has not met.
//
// A view is a tree of parts: one for the plan, and one for each relation and
// join key that its rows lead to. Parents with equal join keys share a part.
// Each part selects its rows, and then renders or summarizes them.
package view

import (
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/store"
)

// View is one plan's result. It is for one goroutine at a time, but the nodes
// that it returns are immutable. After an error it can only be detached.
type View struct {
	// Owner is for whoever finds one of the view's parts in a matcher.
	Owner any

	root    *Part
	node    result.Node
	related map[partKey]*Part
	matcher *query.Matcher
	// queued holds the parts that have something to settle, by depth.
	queued [][]*Part
	// orphans lost their last parent in this step, and may yet find another.
	orphans []*Part
	held    holding
}

// holding is an amount that parts keep in memory.
type holding struct {
	rows int
	// tallies are the groups of summaries, and the values that they keep.
	tallies int
}

type partKey struct {
	plan   *query.Plan
	prefix string
}

// Build reads the result of plan.
func Build(r *query.Reader, plan *query.Plan) (*View, error) {
	v := &View{}
	v.root = &Part{view: v, plan: plan, prefixes: plan.Prefixes}
	if err := v.root.load(r); err != nil {
		return nil, err
	}
	return v, v.finish(r)
}

// Root returns the result.
func (v *View) Root() result.Node { return v.node }

// Size estimates the memory that the view holds.
func (v *View) Size() int {
	return 2*v.node.Size() + 300*v.held.rows + 100*v.held.tallies + 600*(1+len(v.related))
}

// Attach moves the view's reads to m, as watches that its parts own. Nil detaches it.
func (v *View) Attach(m *query.Matcher) {
	v.eachPart((*Part).unwatch)
	v.matcher = m
	v.eachPart((*Part).watch)
}

// Reads returns what an attached view depends on.
func (v *View) Reads() (reads []query.Read) {
	v.eachPart(func(p *Part) {
		for _, w := range p.watches {
			reads = append(reads, w.Read)
		}
	})
	return reads
}

func (v *View) eachPart(visit func(*Part)) {
	visit(v.root)
	for _, p := range v.related {
		visit(p)
	}
}

// Notify hands the part a change that touched one of its watches, and returns
// its view. Between two calls of Settle there may be one change for each row.
func (p *Part) Notify(c *store.Change) *View {
	if n := len(p.changes); n == 0 || p.changes[n-1] != c { // a row may move between two of its intervals
		p.changes = append(p.changes, c)
	}
	p.enqueue()
	return p.view
}

// View returns the view that the part belongs to.
func (p *Part) View() *View { return p.view }

func (p *Part) enqueue() {
	if p.queued {
		return
	}
	p.queued = true
	v := p.view
	for len(v.queued) <= p.depth {
		v.queued = append(v.queued, nil)
	}
	v.queued[p.depth] = append(v.queued[p.depth], p)
}

// Settle applies the changes that parts were notified of. The reader must show
// the state after them. Root stays the same node if the result did not change.
func (v *View) Settle(r *query.Reader) error {
	// Children go first, so that a parent finds every child current, whether it
	// had that child before or not.
	for depth := len(v.queued) - 1; depth >= 0; depth-- {
		for _, p := range v.queued[depth] {
			p.queued = false
			if err := p.settle(r); err != nil {
				return err
			}
		}
		clear(v.queued[depth])
		v.queued[depth] = v.queued[depth][:0]
	}
	return v.finish(r)
}

func (v *View) finish(r *query.Reader) error {
	for i := 0; i < len(v.orphans); i++ { // dropping one may add more
		if p := v.orphans[i]; len(p.parents) == 0 && v.related[p.key] == p {
			p.drop()
		}
	}
	v.orphans = nil

	page, _ := v.node.(*result.Object)
	switch end := v.root.plan.Page; {
	case end == nil:
		v.node = v.root.node
	case page == nil:
		v.node = result.NewPage(v.root.node, end.NextCursor, end.ScanCapped)
	case page.Values[0] != v.root.node:
		v.node = page.WithRows(v.root.node)
	}
	return r.Limit.Check(query.Budget{Rows: v.held.rows, Bytes: v.node.Size()})
}
