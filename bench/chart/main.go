// Chart puts the generator's figures into docs/performance.md, and draws that
// page's chart. It reads what the generator prints with --json: first for Eddy
// beside Helipod, then for the floor.
//
//	go run ./bench/chart results.json floor.json
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/eddy/eddy/bench/internal/report"
)

const pagePath, chartPath = "docs/performance.md", "docs/performance.svg"

// results are the rows of one run of the generator.
type results []report.Row

// find returns a row with no figures if there is none.
func (rs results) find(scenario, metric string) report.Row {
	if i := slices.IndexFunc(rs, func(r report.Row) bool { return r.Scenario == scenario && r.Name == metric }); i >= 0 {
		return rs[i]
	}
	return report.Row{}
}

// fansOut reports whether the scenario times the pushing of a change.
func (rs results) fansOut(scenario string) bool {
	return rs.find(scenario, "bytes/update").Server != nil
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage, from the repository's root: go run ./bench/chart RESULTS.json FLOOR.json")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal("chart: ", err)
	}
}

func run(resultsPath, floorPath string) error {
	measured, measuredErr := read(resultsPath)
	floor, floorErr := read(floorPath)
	page, pageErr := os.ReadFile(pagePath)
	if err := errors.Join(measuredErr, floorErr, pageErr); err != nil {
		return err
	}
	filled, err := fillTables(string(page), measured, floor)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(pagePath, []byte(filled), 0o644), os.WriteFile(chartPath, draw(measured, floor), 0o644))
}

func read(path string) (rs results, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &rs); err != nil {
		return nil, fmt.Errorf("%s is not what the generator prints with --json: %w", path, err)
	}
	return rs, nil
}
