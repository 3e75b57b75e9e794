package main

import (
	"fmt"
	"html"
	"math"

	"github.com/eddy/eddy/bench/internal/report"
)

// The plot's edges and the height of a scenario's row, in pixels.
const (
	width, left, right = 760, 110, 670
	top, rowHeight     = 70, 40
)

const floorColor, ownColor, peerColor = "#777", "#0b62c4", "#c9560b"

// svg is a drawing under way.
type svg struct{ text []byte }

func (s *svg) add(format string, args ...any) { s.text = fmt.Appendf(s.text, format+"\n", args...) }

func (s *svg) label(x, y float64, anchor, color, text string) {
	s.add(`<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>`, x, y, anchor, color, html.EscapeString(text))
}

func (s *svg) line(x1, y1, x2, y2 float64, color string, thickness int) {
	s.add(`<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="%s" stroke-width="%d"/>`, x1, y1, x2, y2, color, thickness)
}

func (s *svg) dot(x, y float64, color string) {
	s.add(`<circle cx="%.1f" cy="%.1f" r="5" fill="%s"/>`, x, y, color)
}

func (s *svg) tick(x, y float64) { s.line(x, y-8, x, y+8, floorColor, 2) }

// draw plots the median latency of each fan-out scenario on a logarithmic scale.
func draw(measured, floor results) []byte {
	var rows results
	low, high := math.Inf(+1), math.Inf(-1) // powers of ten
	for _, r := range measured {
		if least := floor.find(r.Scenario, "p50").Server; r.Name == "p50" && r.Ratio != nil && least != nil {
			rows = append(rows, r)
			low, high = min(low, math.Log10(min(*least, *r.Server, *r.Peer))), max(high, math.Log10(max(*r.Server, *r.Peer)))
		}
	}
	low, high = low-0.25, high+0.25
	x := func(seconds float64) float64 { return left + (right-left)*(math.Log10(seconds)-low)/(high-low) }
	bottom := float64(top + rowHeight*len(rows))

	var s svg
	s.add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %g" width="%[1]d" font-family="sans-serif" font-size="13">`, width, bottom+36)
	s.add(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	s.add(`<text x="16" y="26" font-size="15" font-weight="bold">From a write until its last watcher has it (median; less is better)</text>`)
	s.legend()
	for power := math.Ceil(low); power <= high; power++ {
		seconds := math.Pow(10, power)
		s.line(x(seconds), top, x(seconds), bottom, "#e4e4e4", 1)
		s.label(x(seconds), bottom+18, "middle", floorColor, fmt.Sprintf("%g ms", math.Pow(10, power+3)))
	}
	for i, r := range rows {
		y := top + rowHeight*(float64(i)+0.65)
		s.label(16, y+4, "start", "#000", r.Scenario)
		s.line(x(*r.Server), y, x(*r.Peer), y, "#ccc", 2)
		s.dot(x(*r.Peer), y, peerColor)
		s.dot(x(*r.Server), y, ownColor)
		s.tick(x(*floor.find(r.Scenario, "p50").Server), y)
		s.label(x(*r.Peer), y-11, "middle", peerColor, r.Unit.Format(r.Peer))
		s.label(x(*r.Server), y-11, "middle", ownColor, r.Unit.Format(r.Server))
		s.label(width-16, y+4, "end", "#000", report.Times.Format(r.Ratio))
	}
	s.add(`</svg>`)
	return s.text
}

func (s *svg) legend() {
	const y = 50
	s.tick(left, y)
	s.label(left+12, y+4, "start", floorColor, "Floor (no database)")
	s.dot(left+170, y, ownColor)
	s.label(left+182, y+4, "start", ownColor, "Eddy")
	s.dot(left+250, y, peerColor)
	s.label(left+262, y+4, "start", peerColor, "Helipod")
	s.label(width-16, y+4, "end", floorColor, "Eddy's lead")
}
