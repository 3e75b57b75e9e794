package view

import (
	"slices"

	"github.com/eddy/eddy/internal/ordered"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

// render brings the part's node in line with its selection and its children.
func (p *Part) render(r *query.Reader, stale []*link) (err error) {
	plan, before, selection := p.plan, p.rows, p.selected
	if plan.Limit != query.NoLimit {
		selection = selection.Take(plan.Limit)
	}
	switch {
	case plan.Summary != nil:
		for c := range ordered.Diff(p.rendered, selection) {
			p.summary.replace(c.Before, c.After)
		}
		if plan.Single {
			p.node, err = p.summary.renderWhole(p.node)
		} else {
			p.rows, err = p.summary.render(p.rows)
		}
	case plan.Projection != nil:
		err = p.project(r, selection, stale)
	case p.node == nil || differ(p.rendered, selection):
		p.rows = selection
	}
	if err != nil {
		return err
	}
	p.rendered = selection

	held := holding{rows: int32(max(p.selected.Len(), p.candidates.Len()))}
	if p.summary != nil {
		held.tallies = int32(p.summary.size())
	}
	p.hold(held)
	switch {
	case p.node != nil && p.rows == before:
	case !plan.Single:
		p.node = &result.List{Rows: p.rows, Keyed: plan.Keyed, Desc: plan.Desc}
	case p.rows.Len() == 0:
		p.node = result.Null
	default:
		p.node = p.rows.At(0).Value
	}
	return nil
}

func differ(a, b result.Rows) bool {
	for c := range ordered.Diff(a, b) {
		if !result.Same(c.Before, c.After) {
			return true
		}
	}
	return false
}

func (p *Part) project(r *query.Reader, selection result.Rows, stale []*link) error {
	var added []entry
	for c := range ordered.Diff(p.rendered, selection) {
		if old := p.items[c.Key]; old != nil {
			old.release()
			delete(p.items, c.Key)
		}
		if c.After == nil {
			p.rows = p.rows.Delete(c.Key)
			continue
		}
		item, err := p.link(r, c.Key, result.JSON(c.After), p.plan.Projection.Joins)
		if err != nil {
			return err
		}
		if len(item.children) > 0 {
			if p.items == nil {
				p.items = map[string]*link{}
			}
			p.items[c.Key] = item
		}
		if c.Before == nil {
			added = append(added, entry{Key: c.Key, Value: p.compose(item, nil)})
		} else {
			p.recompose(item)
		}
	}
	p.rows = withAll(p.rows, added)
	for _, l := range stale {
		if !l.candidate && !l.released {
			p.recompose(l)
		}
	}
	return nil
}

func (p *Part) recompose(item *link) {
	old, _ := p.rows.Get(item.key)
	if node := p.compose(item, old); node != old {
		p.rows = p.rows.Set(item.key, node)
	}
}

// compose returns the item's struct, reusing what is unchanged in old.
func (p *Part) compose(item *link, old result.Node) result.Node {
	projection := p.plan.Projection
	fields := projection.Type.Fields
	buf := make([]byte, 0, 256)
	if len(item.children) == 0 {
		buf = append(buf, '{')
		for i, member := range projection.Members {
			buf = fields[i].AppendMember(buf, item.row.Member(member.Source))
		}
		return reuse(old, append(buf, '}'))
	}
	before, _ := old.(*result.Object)
	o := &result.Object{Names: make([]string, 0, len(fields)), Values: make([]result.Node, 0, len(fields))}
	for i, member := range projection.Members {
		var node result.Node
		if member.Join != query.NoJoin {
			node = item.children[member.Join].node
		} else if before != nil && len(o.Values) < len(before.Values) {
			node = before.Values[len(o.Values)]
		}
		if member.Join == query.NoJoin {
			node = reuse(node, fields[i].Type.AppendProjection(buf[:0], item.row.Member(member.Source)))
		}
		if !fields[i].OmitNil || !result.Same(node, result.Null) {
			o.Names, o.Values = append(o.Names, fields[i].Name), append(o.Values, node)
		}
	}
	if before != nil && slices.Equal(before.Names, o.Names) && slices.Equal(before.Values, o.Values) {
		return before
	}
	return o
}

// reuse returns the node of text, which is old if that holds it already.
func reuse(old result.Node, text []byte) result.Node {
	if t, ok := old.(*result.Text); ok && string(t.JSON) == string(text) {
		return old
	}
	return result.NewText(value.JSON(text))
}
