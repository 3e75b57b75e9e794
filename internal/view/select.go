package view

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/eddy/eddy/internal/ordered"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

type entry = ordered.Entry[result.Node]

// windowed reports whether the part reads only as far as its limit needs.
func (p *Part) windowed() bool { return p.plan.Limit > 0 && p.plan.Sort == nil }

// A part is sparse once a scan has passed over sparseRows rows to fill its limit.
// It then keeps rows that slide out, up to spareRows more than twice the limit,
// since they would cost as much to find again.
const sparseRows, spareRows = 64, 16

// capacity is the most rows that a windowed part keeps.
func (p *Part) capacity() int {
	if p.sparse {
		return 2*min(p.plan.Limit, math.MaxInt/4) + spareRows
	}
	return p.plan.Limit
}

// fill scans on from the edge until the limit is full or the rows end. It stops
// after maxScan rows, if that is above 0, and then returns the last scan key.
func (p *Part) fill(r *query.Reader, maxScan int) (cappedAt string, err error) {
	if p.plan.Limit == 0 {
		return "", nil
	}
	window := p.plan.ScanWindow()
	window.After = cmp.Or(p.edge, window.After)
	var found []entry
	scanned := 0
	collect := func(key string, row value.JSON) { found = append(found, entry{Key: key, Value: result.NewText(row)}) }
	full := func() bool { return p.windowed() && p.selected.Len()+len(found) == p.plan.Limit }
	scanErr := r.Scan(p.plan, p.prefixes, window, func(key string, row store.Row) bool {
		err = p.admit(r, key, row.JSON, collect)
		if scanned++; scanned == maxScan {
			cappedAt = key
		}
		return err == nil && !full() && scanned != maxScan
	})
	if p.edge = ""; full() {
		p.edge = found[len(found)-1].Key
	}
	if p.plan.Sort != nil {
		sortEntries(found)
	}
	p.selected, p.sparse = p.selected.SetAll(found), p.sparse || scanned > len(found)+sparseRows
	return cappedAt, errors.Join(err, scanErr)
}

func sortEntries(entries []entry) {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.Key, b.Key) })
}

// admit takes in a row that lies in the part's intervals, and calls choose if
// it belongs in the selection.
func (p *Part) admit(r *query.Reader, scanKey string, row value.JSON, choose func(string, value.JSON)) error {
	plan := p.plan
	switch {
	case !plan.Filter.Match(row, nil):
	case plan.Streams():
		p.summary.add(row, +1)
	case plan.Tests == nil && plan.Via == nil:
		if key := plan.OrderKey(scanKey, row); plan.Window.Contains(key) {
			choose(key, row)
		}
	default:
		joins := plan.Tests
		if plan.Via != nil {
			joins = append(slices.Clip(joins), plan.Via)
		}
		l, err := p.link(r, scanKey, row, joins)
		if err != nil {
			return err
		}
		l.candidate, p.candidates = true, p.candidates.Set(scanKey, l)
		p.judge(l, choose)
	}
	return nil
}

// evict undoes admit.
func (p *Part) evict(scanKey string, row value.JSON) {
	if l, ok := p.candidates.Get(scanKey); ok {
		l.release()
		p.candidates = p.candidates.Delete(scanKey)
		p.unchoose(l)
	} else if !p.plan.Streams() {
		p.selected = p.selected.Delete(p.plan.OrderKey(scanKey, row))
	} else if p.plan.Filter.Match(row, nil) {
		p.summary.add(row, -1)
	}
}

func (p *Part) unchoose(l *link) {
	if l.chosen {
		p.selected, l.chosen = p.selected.Delete(l.orderKey), false
	}
}

// judge decides on a candidate from its children.
func (p *Part) judge(l *link, choose func(string, value.JSON)) {
	p.unchoose(l)
	exists := func(test int) bool { return l.children[test].node != result.Null }
	if !p.plan.Filter.Match(l.row, exists) {
		return
	}
	row := l.row
	if via := len(p.plan.Tests); p.plan.Via != nil {
		if !exists(via) {
			return
		}
		row = result.JSON(l.children[via].node).Set(value.Path{query.LinkColumn}, row)
	}
	l.orderKey = p.plan.OrderKey(l.key, row)
	if l.chosen = p.plan.Window.Contains(l.orderKey); l.chosen {
		choose(l.orderKey, row)
	}
}

// reselect applies a step's work to the selection.
func (p *Part) reselect(r *query.Reader, work *pending) error {
	var space [1]entry
	chosen := space[:0]
	choose := func(key string, row value.JSON) { chosen = append(chosen, entry{Key: key, Value: result.NewText(row)}) }
	for _, c := range work.changes {
		if err := p.apply(r, c, choose); err != nil {
			return err
		}
	}
	for _, l := range work.stale {
		if l.candidate && !l.released {
			p.judge(l, choose)
		}
	}
	// A link is judged once for each child that changed, and the same each time.
	sortEntries(chosen)
	chosen = slices.CompactFunc(chosen, func(a, b entry) bool { return a.Key == b.Key })
	if p.windowed() {
		chosen = chosen[:min(len(chosen), p.capacity())] // the others would slide out at once
	}
	p.selected = p.selected.SetAll(chosen)
	return p.fitLimit(r)
}

func (p *Part) apply(r *query.Reader, c *store.Change, choose func(string, value.JSON)) error {
	if key, ok := p.locate(c.OldKeys); ok {
		p.evict(key, c.Before.JSON)
	}
	if key, ok := p.locate(c.NewKeys); ok {
		return p.admit(r, key, c.After.JSON, choose)
	}
	return nil
}

// locate returns the scan key of a row image, if the part watches it.
func (p *Part) locate(keys []string) (scanKey string, ok bool) {
	if keys == nil {
		return "", false
	}
	key := keys[p.plan.Index.Slot]
	i, exact := slices.BinarySearch(p.prefixes, key)
	if !exact {
		i--
	}
	if i < 0 || !p.watches[i].Contains(key) {
		return "", false
	}
	return p.plan.ScanKey(p.prefixes[i], key), true
}

// fitLimit lets rows slide in or out once all of a step's changes are applied.
func (p *Part) fitLimit(r *query.Reader) error {
	switch {
	case !p.windowed():
		return nil
	case p.selected.Len() < p.plan.Limit && p.edge != "":
		_, err := p.fill(r, 0)
		return err
	case p.selected.Len() < p.capacity():
		return nil
	}
	p.edge = p.selected.At(p.capacity() - 1).Key
	for p.candidates.Len() > 0 && p.candidates.Last().Key > p.edge {
		p.evict(p.candidates.Last().Key, "")
	}
	for p.selected.Len() > p.capacity() {
		p.selected = p.selected.Delete(p.selected.Last().Key)
	}
	return nil
}
