package result

import (
	"strings"

	"github.com/eddy/eddy/internal/value"
)

// Template is a function's return value, with holes where its views go.
type Template struct {
	// Exactly one of fixed, object and items is set, or else this is a hole.
	fixed  Node
	object []string
	items  []Template
	hole   int
}

// NewTemplate finds the holes in j.
func NewTemplate(j value.JSON) Template {
	if i, ok := j.HoleIndex(); ok {
		return Template{hole: i}
	}
	if !strings.Contains(string(j), value.HoleMark) {
		return Template{fixed: NewText(j)}
	}
	var t Template
	for name, member := range j.Members() {
		t.object, t.items = append(t.object, name), append(t.items, NewTemplate(member))
	}
	for item := range j.Items() {
		t.items = append(t.items, NewTemplate(item))
	}
	return t
}

// IsHole reports whether the template is one hole and nothing else.
func (t Template) IsHole() bool { return t.fixed == nil && t.items == nil }

// Fill returns the value with parts[i] in hole i. It reuses whatever is
// unchanged in last, which is nil or an earlier Fill of the same template.
func (t Template) Fill(parts []Node, last Node) Node {
	switch {
	case t.fixed != nil:
		return t.fixed
	case t.IsHole():
		return parts[t.hole]
	}
	var before []Node
	switch last := last.(type) {
	case *Object:
		before = last.Values
	case *Array:
		before = last.Items
	}
	var nodes []Node // nil while all is as before
	for i, item := range t.items {
		var old Node
		if before != nil {
			old = before[i]
		}
		if n := item.Fill(parts, old); n != old {
			if nodes == nil {
				nodes = make([]Node, len(t.items))
				copy(nodes, before)
			}
			nodes[i] = n
		}
	}
	switch {
	case nodes == nil:
		return last
	case t.object != nil:
		return &Object{Names: t.object, Values: nodes}
	}
	return &Array{Items: nodes}
}
