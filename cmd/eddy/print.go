package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// printable escapes the control characters in text, but for line ends and tabs,
// so that stored text cannot command a terminal. JSON stays JSON.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// printJSON writes v on one line, or else indented.
func printJSON(w io.Writer, v any, oneLine bool) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	if encoder.SetEscapeHTML(false); !oneLine {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := io.WriteString(w, printable(text.String()))
	return err
}

var withinCell = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// printTable lines up the cells of rows in columns.
func printTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = withinCell.Replace(printable(cell))
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // Flush reports it
	}
	return table.Flush()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
