package report

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
)

// WriteJSON writes rows as a JSON array, with figures in their base units.
func WriteJSON(w io.Writer, rows []Row) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(append([]Row{}, rows...))
}

// WriteTable writes rows as aligned text.
func WriteTable(w io.Writer, rows []Row) error {
	lines := []string{"scenario\tmetric\tserver\tpeer\tratio\ttarget\tresult"}
	for _, r := range rows {
		lines = append(lines, strings.Join([]string{
			r.Scenario, r.Name, r.Unit.cell(r.Server), r.Unit.cell(r.Peer), Times.cell(r.Ratio), r.demand(), r.verdict(),
		}, "\t"))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(lines, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

const blank = "-"

func (t Target) demand() string {
	switch {
	case t.AtLeast > 0:
		return fmt.Sprintf("≥ %g", t.AtLeast)
	case t.AtMost > 0:
		return fmt.Sprintf("≤ %g", t.AtMost)
	case t.Lead > 0:
		return fmt.Sprintf("%g×", t.Lead)
	}
	return blank
}

func (r Row) verdict() string {
	switch {
	case r.Met == nil:
		return blank
	case *r.Met:
		return "met"
	}
	return "MISSED"
}

func (u Unit) cell(v *float64) string {
	if v == nil {
		return blank
	}
	switch u {
	case Seconds:
		return scaled(*v*1e6, "µs", "ms", "s")
	case Bytes:
		return scaled(*v, "B", "KB", "MB")
	case PerSecond:
		return digits(*v) + "/s"
	default:
		return digits(*v) + "×"
	}
}

// scaled prints v in the largest of units, each 1,000 times the one before,
// of which it has a whole one.
func scaled(v float64, units ...string) string {
	for len(units) > 1 && math.Abs(v) >= 1000 {
		v, units = v/1000, units[1:]
	}
	return digits(v) + " " + units[0]
}

// digits prints about three significant digits, and never an exponent.
func digits(v float64) string {
	decimals := 0
	for limit := 100.0; decimals < 2 && math.Abs(v) < limit; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}
