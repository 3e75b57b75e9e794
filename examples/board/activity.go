package main

import (
	"fmt"

	"github.com/eddy/eddy"
)

type signedEvent struct {
	eddy.Doc[event]
	By   *user  `json:"by"`
	Text string `json:"text"`
}

func (s *schema) declareActivity(app *eddy.App) {
	signed := eddy.NewShape[signedEvent](s.events, eddy.With("by", eddy.ToOne(s.events, s.users, eddy.Join{From: "user"})))

	eddy.Query(app, "activity:page", func(_ *eddy.Reader, a struct {
		onBoard
		eddy.PageRequest
	}) (eddy.Paged[signedEvent], error) {
		return signed.Page(s.eventsByBoard.Eq(a.Board).Desc(), a.PageRequest), nil
	})
}

// log tells the board's activity feed what the caller did.
func (s *schema) log(tx *eddy.Writer, on onBoard, format string, args ...any) error {
	_, err := s.events.Insert(tx, event{onBoard: on, User: me(tx), Text: fmt.Sprintf(format, args...)})
	return err
}
