package eddy_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/internal/engine"
)

func TestLateDeclarationsPanic(t *testing.T) {
	s := openCards(t)
	for name, declare := range map[string]func(){
		"table":        func() { eddy.NewTable[remark](s.app, "late") },
		"index":        func() { s.cards.Index("late", "text") },
		"function":     func() { eddy.Mutation(s.app, "late", s.cards.Insert) },
		"validator":    func() { s.cards.Validate(nil) },
		"read policy":  func() { s.cards.ReadPolicy(nil) },
		"write policy": func() { s.cards.WritePolicy(nil) },
		"sign-in":      s.app.RequireSignIn,
		"rule":         func() { eddy.ToOne(s.cards, s.cards, eddy.Join{From: "board", Required: true}) },
		"cron job":     func() { s.mutation.Cron("late", "@hourly", 0) },
		"migration":    func() { s.cards.Migrate("late", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if problem := recover(); !strings.Contains(fmt.Sprint(problem), "before Open") {
					t.Errorf("got %v, want a panic that names the way out", problem)
				}
			}()
			declare()
		})
	}
	s.close()
	s.cards.Index("later", "text")
	s.open(eddy.Options{})
}

func TestAFunctionMayMakeAShape(t *testing.T) {
	type counted struct {
		N int `json:"n"`
	}
	s := declareCards(t)
	remarks := declareRemarks(s)
	count := eddy.Query(s.app, "count", func(_ *eddy.Reader, text string) (eddy.One[counted], error) {
		saying := eddy.ToMany(s.cards, remarks, eddy.Join{To: "card"}).Where(eddy.Eq("text", text))
		return eddy.NewShape[counted](s.cards, eddy.WithCount("n", saying)).One(s.cards.All()), nil
	})
	s.open(eddy.Options{})
	id := s.deal("b", "a")[0]
	insertAll(s.sandbox, remarks, remark{Card: id, Text: "yes"}, remark{Card: id, Text: "no"}, remark{Card: id, Text: "yes"})
	var calls sync.WaitGroup
	for text, want := range map[string]int{"yes": 2, "no": 1, "maybe": 0} {
		calls.Go(func() {
			if got, err := count.Call(t.Context(), s.db, text); err != nil || got.Value().N != want {
				t.Errorf("%s: got %+v, %v; want %d", text, got.Value(), err, want)
			}
		})
	}
	calls.Wait()
	if declared := engine.Declared(s.app); len(declared.Shapes)+len(declared.Relations) > 0 {
		t.Error("the runs added to the declarations")
	}
}

func TestARangeIsNoResult(t *testing.T) {
	s := declareCards(t)
	eddy.Query(s.app, "all", func(*eddy.Reader, eddy.None) (eddy.Range[card], error) { return s.cards.All(), nil })
	_, err := s.app.Open(s.options(eddy.Options{}))
	s.refused(err, "", "result of all", "List")
}
