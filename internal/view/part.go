package view

import (
	"github.com/eddy/eddy/internal/ordered"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// Part keeps the result of one plan under one set of prefixes.
type Part struct {
	view     *View
	plan     *query.Plan
	prefixes []string
	key      partKey
	depth    int
	parents  map[*link]struct{}
	watches  []*query.Watch // one for each prefix

	// What there is to settle: changed rows, and links with a changed child.
	queued  bool
	changes []*store.Change
	stale   []*link

	// selected holds, by order key, the whole rows that pass the filter. Their
	// irrelevant columns may be out of date.
	selected result.Rows
	// edge is the last selected key while an index limit is full. The part
	// knows all rows up to it, and watches no others.
	edge string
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

// link ties one of a part's rows to the parts that its join keys lead to.
type link struct {
	owner *Part
	// key is a candidate's scan key, or an item's order key.
	key       string
	row       value.JSON
	children  []*Part
	candidate bool
	released  bool
	// orderKey is where a candidate stands in the selection, if chosen.
	orderKey string
	chosen   bool
}

// load reads the part for the first time.
func (p *Part) load(r *query.Reader) error {
	if p.plan.Summary != nil {
		p.summary = newSummary(p.plan.Summary)
	}
	if p.plan.Limit == 0 {
		p.prefixes = nil
	}
	if _, err := p.fill(r, 0); err != nil {
		return err
	}
	p.watch()
	return p.render(r)
}

func (p *Part) settle(r *query.Reader) error {
	for _, c := range p.changes {
		if err := p.apply(r, c); err != nil {
			return err
		}
	}
	for _, l := range p.stale {
		if l.candidate && !l.released {
			p.judge(l, p.choose)
		}
	}
	edge, before := p.edge, p.node
	if err := p.fitLimit(r); err != nil {
		return err
	}
	if p.edge != edge {
		p.unwatch()
		p.watch()
	}
	if err := p.render(r); err != nil {
		return err
	}
	p.changes, p.stale = nil, nil
	if p.node != before {
		for l := range p.parents {
			l.owner.stale = append(l.owner.stale, l)
			l.owner.enqueue()
		}
	}
	return nil
}

func (p *Part) watch() {
	if p.view.matcher == nil {
		return
	}
	window := p.plan.ScanWindow()
	if p.edge != "" {
		window.Through = p.edge
	}
	for _, prefix := range p.prefixes {
		p.watches = append(p.watches, p.view.matcher.Add(p.plan.Read(prefix, window), p))
	}
}

func (p *Part) unwatch() {
	if p.view.matcher != nil {
		p.view.matcher.Remove(p.watches...)
		p.watches = p.watches[:0]
	}
}

// link returns a link from row through each of the joins.
func (p *Part) link(r *query.Reader, key string, row value.JSON, joins []*query.Join) (*link, error) {
	v := p.view
	l := &link{owner: p, key: key, row: row, children: make([]*Part, len(joins))}
	for i, join := range joins {
		prefix, related := join.Prefix(row)
		key := partKey{join.Plan, prefix}
		child := v.related[key]
		if child == nil {
			child = &Part{view: v, plan: join.Plan, key: key, depth: p.depth + 1, parents: map[*link]struct{}{}}
			if related {
				child.prefixes = []string{prefix}
			}
			if v.related == nil {
				v.related = map[partKey]*Part{}
			}
			v.related[key] = child
			if err := child.load(r); err != nil {
				return nil, err
			}
		}
		child.parents[l], l.children[i] = struct{}{}, child
	}
	return l, nil
}

func (l *link) release() {
	l.released = true
	for _, child := range l.children {
		if delete(child.parents, l); len(child.parents) == 0 {
			child.view.orphans = append(child.view.orphans, child)
		}
	}
}

func (p *Part) hold(next holding) {
	total := &p.view.held
	total.rows += next.rows - p.held.rows
	total.tallies += next.tallies - p.held.tallies
	p.held = next
}

func (p *Part) drop() {
	delete(p.view.related, p.key)
	p.hold(holding{})
	p.unwatch()
	for _, l := range p.candidates.All() {
		l.release()
	}
	for _, l := range p.items {
		l.release()
	}
}
