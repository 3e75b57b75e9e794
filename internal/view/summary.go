package view

import (
	"math"

	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

// summary keeps the measures of each group of rows.
type summary struct {
	*query.Summary
	groups  map[string]*group
	touched []*group
	key     []byte
	// kept counts the values that minimums and maximums keep.
	kept int
}

type group struct {
	key     string
	rows    int
	touched bool
	// Each measure uses the element at its position in one of these.
	labels []value.JSON
	totals []total
}

func newSummary(plan *query.Summary) *summary {
	s := &summary{Summary: plan, groups: map[string]*group{}}
	if !plan.Grouped() {
		s.group("") // it exists even with no rows
	}
	return s
}

// replace takes nil for a row that is absent.
func (s *summary) replace(before, after result.Node) {
	if before != nil {
		s.add(result.JSON(before), -1)
	}
	if after != nil {
		s.add(result.JSON(after), +1)
	}
}

// add counts a row in if sign is +1, and out if it is -1.
func (s *summary) add(row value.JSON, sign int) {
	g := s.group(row)
	g.rows += sign
	for i, m := range s.Measures {
		if m.Kind != query.PartCount && !m.Groups() {
			t := &g.totals[i]
			s.kept -= t.kept()
			t.add(m.Kind, row.Get(m.Column), sign)
			s.kept += t.kept()
		}
	}
}

func (s *summary) group(row value.JSON) *group {
	s.key = s.key[:0]
	for _, m := range s.Measures {
		if m.Groups() {
			s.key = value.AppendKey(s.key, label(m, row))
		}
	}
	g := s.groups[string(s.key)]
	if g == nil {
		g = &group{key: string(s.key), labels: make([]value.JSON, len(s.Measures)), totals: make([]total, len(s.Measures))}
		for i, m := range s.Measures {
			if m.Groups() {
				g.labels[i] = label(m, row).Clone() // or it would keep its whole row in memory
			}
		}
		s.groups[g.key] = g
	}
	if !g.touched {
		g.touched, s.touched = true, append(s.touched, g)
	}
	return g
}

func label(m query.Measure, row value.JSON) value.JSON {
	v := row.Get(m.Column)
	if at, ok := v.Float(); ok && m.Kind == query.PartBucket {
		return value.Number(math.Floor(at/float64(m.Bucket)) * float64(m.Bucket))
	}
	return v
}

// render returns rows with the groups that were touched since the last call.
func (s *summary) render(rows result.Rows) (result.Rows, error) {
	for _, g := range s.touched {
		g.touched = false
		if g.rows == 0 && s.Grouped() {
			delete(s.groups, g.key)
			rows = rows.Delete(g.key)
			continue
		}
		text, err := s.text(g)
		if err != nil {
			return rows, err
		}
		old, _ := rows.Get(g.key)
		if node := reuse(old, text); node != old {
			rows = rows.Set(g.key, node)
		}
	}
	s.touched = s.touched[:0]
	return rows, nil
}

func (s *summary) text(g *group) (text []byte, err error) {
	text = append(make([]byte, 0, 64), '{')
	for i, m := range s.Measures {
		v := g.labels[i]
		if m.Kind == query.PartCount {
			v = value.Number(float64(g.rows))
		} else if !m.Groups() {
			if v, err = g.totals[i].value(m); err != nil {
				return nil, err
			}
		}
		if s.Scalar {
			return append(text[:0], v...), nil
		}
		text = m.Field.AppendMember(text, v)
	}
	return append(text, '}'), nil
}
