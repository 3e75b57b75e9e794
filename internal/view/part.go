package view

import (
	"slices"

	"github.com/eddy/eddy/internal/ordered"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// Part keeps the result of one plan under one set of prefixes.
type Part struct {
	view *View
	// plan has prefixes of its own, which are not the part's concern.
	plan     *query.Plan
	prefixes []string
	watches  []query.Watch // one for each prefix
	// branch is nil in the root, and pending while there is nothing to settle.
	branch  *branch
	pending *pending

	// selected holds, by order key, the whole rows that pass the filter. Their
	// irrelevant columns may be out of date.
	selected result.Rows
	// edge is set once an index limit is full. The part knows all rows up to that
	// key, and watches no others.
	edge   string
	sparse bool
	// candidates holds, by scan key, the rows whose selection turns on other rows.
	candidates ordered.Tree[*link]

	// rendered is the selection that rows was made from.
	rendered result.Rows
	items    map[string]*link // by order key, if the projection has relations
	summary  *summary
	rows     result.Rows
	node     result.Node
	// held is the part's share of view.held.
	held holding
}

// branch is a part's place below the root.
type branch struct {
	prefix  string
	depth   int
	parents []*link
}

// pending is what a part has to settle: changed rows, and links with a changed child.
type pending struct {
	changes []*store.Change
	stale   []*link
}

// link ties one of a part's rows to the parts that its join keys lead to.
type link struct {
	owner *Part
	// key is a candidate's scan key, or an item's order key.
	key       string
	row       value.JSON
	children  []child
	candidate bool
	released  bool
	// orderKey is where a candidate stands in the selection, if chosen.
	orderKey string
	chosen   bool
	// shown is an item's node.
	shown result.Node
}

// child is a part, with the position of one link among its parents.
type child struct {
	*Part
	slot int
}

// load reads the part for the first time.
func (p *Part) load(r *query.Reader) error {
	if p.plan.Summary != nil {
		p.summary = newSummary(p.plan.Summary)
	}
	if _, err := p.fill(r, 0); err != nil {
		return err
	}
	p.watch()
	return p.render(r, nil)
}

func (p *Part) settle(r *query.Reader) error {
	work, edge, before := p.pending, p.edge, p.node
	p.pending = nil
	if err := p.reselect(r, work); err != nil {
		return err
	}
	if p.edge != edge {
		p.unwatch()
		p.watch()
	}
	if err := p.render(r, work.stale); err != nil {
		return err
	}
	if p.node != before && p.branch != nil {
		for _, l := range p.branch.parents {
			above := l.owner.enqueue()
			above.stale = append(above.stale, l)
		}
	}
	return nil
}

func (p *Part) watch() {
	if p.view.matcher == nil || p.plan.Limit == 0 {
		return
	}
	window := p.plan.ScanWindow()
	if p.edge != "" {
		window.Through = p.edge
	}
	if p.watches == nil {
		p.watches = make([]query.Watch, len(p.prefixes))
	}
	for i, prefix := range p.prefixes {
		read := p.plan.Read(prefix, window)
		p.prefixes[i] = read.End[:len(prefix)] // the same bytes, now held once
		p.view.matcher.Start(&p.watches[i], read, p)
	}
}

func (p *Part) unwatch() {
	if p.view.matcher != nil {
		p.view.matcher.RemoveAll(p.watches)
		clear(p.watches) // or they would keep their neighbors in memory
	}
}

// link returns a link from row through each of the joins.
func (p *Part) link(r *query.Reader, key string, row value.JSON, joins []*query.Join) (*link, error) {
	l := &link{owner: p, key: key, row: row, children: make([]child, len(joins))}
	for i, join := range joins {
		part, err := p.follow(r, join, row)
		if err != nil {
			return nil, err
		}
		l.children[i], part.branch.parents = child{part, len(part.branch.parents)}, append(part.branch.parents, l)
	}
	return l, nil
}

// follow returns the part that join leads to from row, and loads it if it is new.
func (p *Part) follow(r *query.Reader, join *query.Join, row value.JSON) (*Part, error) {
	v := p.view
	if v.related == nil {
		v.related = &related{parts: map[partKey]*Part{}}
	}
	prefix, leads := join.Prefix(row)
	key := partKey{join.Plan, prefix}
	if known := v.related.parts[key]; known != nil {
		return known, nil
	}
	part := &Part{view: v, plan: join.Plan, branch: &branch{prefix: prefix, depth: 1}}
	if p.branch != nil {
		part.branch.depth += p.branch.depth
	}
	if leads {
		part.prefixes = []string{prefix}
	}
	v.related.parts[key] = part
	return part, part.load(r)
}

func (l *link) release() {
	l.released = true
	for _, c := range l.children {
		parents := c.branch.parents
		last := len(parents) - 1
		moved := parents[last]
		moved.children[slices.IndexFunc(moved.children, func(other child) bool { return other.Part == c.Part })].slot = c.slot
		parents[c.slot], parents[last] = moved, nil
		if c.branch.parents = parents[:last]; last == 0 {
			c.view.related.orphans = append(c.view.related.orphans, c.Part)
		}
	}
}

func (p *Part) hold(next holding) {
	total := &p.view.held
	total.rows += next.rows - p.held.rows
	total.tallies += next.tallies - p.held.tallies
	p.held = next
}

func (p *Part) key() partKey { return partKey{p.plan, p.branch.prefix} }

func (p *Part) drop() {
	delete(p.view.related.parts, p.key())
	p.hold(holding{})
	p.unwatch()
	for _, l := range p.candidates.All() {
		l.release()
	}
	for _, l := range p.items {
		l.release()
	}
}
