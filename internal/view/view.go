// Package view evaluates a plan, and keeps its result current from the images
// of changed rows. It scans again only for rows that slide in under a limit and
// for relations that it has not met.
//
// A view is a tree of parts: one for the plan, and one for each relation and
// join key that its rows lead to. Parents with equal join keys share a part.
// Each part selects its rows, and then renders or summarizes them.
package view

import (
	"slices"

	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/store"
)

// View is one plan's result. It is for one goroutine at a time, but the nodes
// that it returns are immutable. After an error it can only be detached.
type View struct {
	// Owner is for whoever finds one of the view's parts in a matcher.
	Owner any

	root    Part
	node    result.Node
	related *related // nil until a relation is met
	matcher *query.Matcher
	held    holding
}

// related is the parts below the root.
type related struct {
	parts map[partKey]*Part
	// queued holds the parts that have something to settle, by depth.
	queued [][]*Part
	// orphans lost their last parent in this step, and may yet find another.
	orphans []*Part
}

// holding is an amount that parts keep in memory.
type holding struct {
	rows int32
	// tallies are the groups of summaries, and the values that they keep.
	tallies int32
}

type partKey struct {
	plan   *query.Plan
	prefix string
}

// Build reads the result of plan.
func Build(r *query.Reader, plan *query.Plan) (*View, error) {
	return BuildUnder(r, plan, plan.Prefixes)
}

// BuildUnder is Build with other prefixes than the plan's, so that views can share one plan.
func BuildUnder(r *query.Reader, plan *query.Plan, prefixes []string) (*View, error) {
	v := &View{}
	v.root = Part{view: v, plan: plan, prefixes: slices.Clone(prefixes)}
	if err := v.root.load(r); err != nil {
		return nil, err
	}
	return v, v.finish(r)
}

// Root returns the result.
func (v *View) Root() result.Node { return v.node }

// Plan returns what the view was built from. Nobody may keep or modify the prefixes.
func (v *View) Plan() (plan *query.Plan, prefixes []string) { return v.root.plan, v.root.prefixes }

// Size estimates the memory that the view holds.
func (v *View) Size() int {
	size := 2*v.node.Size() + 300*int(v.held.rows) + 100*int(v.held.tallies) + 450 + 150*len(v.root.prefixes)
	if v.related != nil {
		size += 600 * len(v.related.parts)
	}
	return size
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
		for i := range p.watches {
			reads = append(reads, p.watches[i].Read)
		}
	})
	return reads
}

func (v *View) eachPart(visit func(*Part)) {
	if visit(&v.root); v.related != nil {
		for _, p := range v.related.parts {
			visit(p)
		}
	}
}

// Notify hands the part a change that touched one of its watches. Between two
// calls of Settle there may be one change for each row.
func (p *Part) Notify(c *store.Change) {
	work := p.enqueue()
	if n := len(work.changes); n == 0 || work.changes[n-1] != c { // a row may move between two of its intervals
		work.changes = append(work.changes, c)
	}
}

// View returns the view that the part belongs to.
func (p *Part) View() *View { return p.view }

// enqueue has the part settled in this step, and returns what it will settle.
func (p *Part) enqueue() *pending {
	if p.pending != nil {
		return p.pending
	}
	if p.pending = new(pending); p.branch != nil {
		all, depth := p.view.related, p.branch.depth
		for len(all.queued) <= depth {
			all.queued = append(all.queued, nil)
		}
		all.queued[depth] = append(all.queued[depth], p)
	}
	return p.pending
}

// Settle applies the changes that parts were notified of. The reader must show
// the state after them. Root stays the same node if the result did not change.
func (v *View) Settle(r *query.Reader) error {
	// Children go first, so that a parent finds every child current, whether it
	// had that child before or not.
	if v.related != nil {
		if err := v.related.settle(r); err != nil {
			return err
		}
	}
	if v.root.pending != nil {
		if err := v.root.settle(r); err != nil {
			return err
		}
	}
	return v.finish(r)
}

func (all *related) settle(r *query.Reader) error {
	for depth := len(all.queued) - 1; depth > 0; depth-- {
		for _, p := range all.queued[depth] {
			if err := p.settle(r); err != nil {
				return err
			}
		}
		clear(all.queued[depth])
		all.queued[depth] = all.queued[depth][:0]
	}
	return nil
}

func (all *related) dropOrphans() {
	for i := 0; i < len(all.orphans); i++ { // dropping one may add more
		if p := all.orphans[i]; len(p.branch.parents) == 0 && all.parts[p.key()] == p {
			p.drop()
		}
	}
	all.orphans = nil
}

func (v *View) finish(r *query.Reader) error {
	if v.related != nil {
		v.related.dropOrphans()
	}
	page, _ := v.node.(*result.Object)
	switch end := v.root.plan.Page; {
	case end == nil:
		v.node = v.root.node
	case page == nil:
		v.node = result.NewPage(v.root.node, end.NextCursor, end.ScanCapped)
	case page.Values[0] != v.root.node:
		v.node = page.WithRows(v.root.node)
	}
	return r.Limit.Check(query.Budget{Rows: int(v.held.rows), Bytes: v.node.Size()})
}
