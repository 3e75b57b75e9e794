//go:build unix

package eddypg_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/cli"
)

// A registerPair is two registers, each zero while it has no row. Operations touch both,
// so that one pair's history also shows whether they were serializable.
type registerPair [2]int

// A registerOp is an operation on one register of a pair, its slot.
type registerOp struct {
	Kind       string
	Pair, Slot int
	Old, New   int
}

// A registerAnswer holds what an operation read, and the code of its error.
type registerAnswer struct {
	Saw  registerPair
	Code string
}

var registerMutations = []string{"write", "add", "swap", "copy", "fail", "insert", "delete"}

// apply is the specification: what op does to a pair, and answers.
func (op registerOp) apply(pair registerPair) (registerPair, registerAnswer) {
	var answer registerAnswer
	own, other := op.Slot, 1-op.Slot
	if op.Kind != "write" && op.Kind != "insert" && op.Kind != "copy" {
		answer.Saw[own] = pair[own]
	}
	switch op.Kind {
	case "read":
		answer.Saw = pair
	case "write":
		pair[own] = op.New
	case "add":
		pair[own] += op.New
	case "swap":
		if pair[own] == op.Old {
			pair[own] = op.New
		}
	case "copy":
		answer.Saw[other], pair[own] = pair[other], pair[other]+op.New
	case "fail":
		answer.Code = "REFUSED"
	case "insert":
		if pair[own] != 0 {
			answer.Code = "NOT_UNIQUE"
		} else {
			pair[own] = op.New
		}
	case "delete":
		pair[own] = 0
	}
	return pair, answer
}

type registerRow struct {
	eddy.Doc[registerRow]
	Pair  int `json:"pair"`
	Slot  int `json:"slot"`
	Value int `json:"value"`
}

// A registerEcho is left by the job that each "add" schedules.
type registerEcho struct {
	eddy.Doc[registerEcho]
	Value int `json:"value"`
}

func registersApp(uint64) (*eddy.App, cli.Config) {
	app := eddy.New()
	rows, echoes := eddy.NewTable[registerRow](app, "registers"), eddy.NewTable[registerEcho](app, "echoes")
	bySlot := rows.Unique("by_slot", "pair", "slot")
	echo := eddy.Mutation(app, "echo", func(tx *eddy.Writer, value int) (eddy.ID[registerEcho], error) {
		return echoes.Insert(tx, registerEcho{Value: value})
	}, eddy.Internal)

	eddy.Query(app, "echoes", func(*eddy.Reader, eddy.None) (eddy.List[registerEcho], error) {
		return echoes.All().List(), nil
	})
	eddy.Query(app, "read", func(q *eddy.Reader, op registerOp) (saw registerPair, err error) {
		found, err := bySlot.Eq(op.Pair).Collect(q)
		for _, row := range found {
			saw[row.Slot] += row.Value // A second row would show.
		}
		return saw, err
	})
	eddy.Mutation(app, "change", func(tx *eddy.Writer, op registerOp) (saw registerPair, err error) {
		row := registerRow{Pair: op.Pair, Slot: op.Slot, Value: op.New}
		if op.Kind == "insert" {
			_, err := rows.Insert(tx, row)
			return saw, err
		}
		var read registerRow
		if op.Kind != "write" {
			slot := op.Slot
			if op.Kind == "copy" {
				slot = 1 - slot
			}
			if read, err = bySlot.Eq(op.Pair).Eq(slot).First(tx); err != nil && !errors.Is(err, eddy.ErrNotFound) {
				return saw, err
			}
			saw[slot] = read.Value
		}
		switch op.Kind {
		case "swap":
			if read.Value != op.Old {
				return saw, nil
			}
		case "delete":
			if read.Value == 0 {
				return saw, nil
			}
			return saw, rows.Delete(tx, read.ID)
		case "add":
			if _, err := echo.Schedule(tx, time.Time{}, op.New); err != nil {
				return saw, err
			}
			fallthrough
		case "copy":
			row.Value += read.Value
		}
		if _, err := bySlot.Upsert(tx, row); err != nil || op.Kind != "fail" {
			return saw, err
		}
		return saw, &eddy.Error{Code: "REFUSED", Message: fmt.Sprint(read.Value)}
	})
	return app, cli.Config{}
}
