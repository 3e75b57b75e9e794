package main

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/eddy/eddy"
)

type note struct {
	eddy.Doc[note]
	Text  string `json:"text"`
	Votes int    `json:"votes"`
}

type newNote struct {
	Text string `json:"text"`
}

type noteID struct {
	ID eddy.ID[note] `json:"id"`
}

// demoApp is the whole back end of the demo page.
func demoApp() *eddy.App {
	app := eddy.New()
	notes := eddy.NewTable[note](app, "notes")
	byVotes := notes.Index("by_votes", "votes")
	notes.Validate(func(n note) error {
		if n.Text == "" || utf8.RuneCountInString(n.Text) > 140 {
			return errors.New("a note takes 1 to 140 characters")
		}
		return nil
	})

	eddy.Query(app, "notes:top", func(*eddy.Reader, eddy.None) (eddy.List[note], error) {
		return byVotes.Desc().Limit(50).List(), nil
	})
	eddy.Query(app, "notes:votes", func(*eddy.Reader, eddy.None) (eddy.View[float64], error) {
		return notes.All().Sum("votes"), nil
	})
	eddy.Mutation(app, "notes:add", func(tx *eddy.Writer, a newNote) (eddy.ID[note], error) {
		return notes.Insert(tx, note{Text: strings.TrimSpace(a.Text)})
	})
	eddy.Mutation(app, "notes:vote", func(tx *eddy.Writer, a noteID) (eddy.None, error) {
		return eddy.None{}, notes.Update(tx, a.ID, func(n *note) { n.Votes++ })
	})
	eddy.Mutation(app, "notes:remove", func(tx *eddy.Writer, a noteID) (eddy.None, error) {
		return eddy.None{}, notes.Delete(tx, a.ID)
	})
	return app
}
