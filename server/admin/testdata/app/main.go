// Command app is what the inspector's tests in a browser look at.
package main

import (
	"time"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/cli"
)

type note struct {
	eddy.Doc[note]
	Room  string `json:"room"`
	Text  string `json:"text"`
	Votes int    `json:"votes"`
}

type inRoom struct {
	Room string `json:"room"`
}

type noteID struct {
	ID eddy.ID[note] `json:"id"`
}

func main() {
	app := eddy.New()
	notes := eddy.NewTable[note](app, "notes")
	byRoom := notes.Index("by_room", "room")

	eddy.Query(app, "notes:count", func(_ *eddy.Reader, a inRoom) (eddy.View[int], error) {
		return byRoom.Eq(a.Room).Count(), nil
	})
	eddy.Query(app, "notes:top", func(_ *eddy.Reader, a inRoom) (eddy.List[note], error) {
		return byRoom.Eq(a.Room).OrderBy("-votes").Limit(10).List(), nil
	})
	eddy.Query(app, "notes:letters", func(q *eddy.Reader, _ eddy.None) (letters int, err error) {
		rows, err := notes.All().Collect(q)
		for _, n := range rows {
			letters += len(n.Text)
		}
		return letters, err
	})
	eddy.Mutation(app, "notes:add", notes.Insert)
	vote := eddy.Mutation(app, "notes:vote", func(tx *eddy.Writer, a noteID) (eddy.None, error) {
		return eddy.None{}, notes.Update(tx, a.ID, func(n *note) { n.Votes++ })
	})
	eddy.Mutation(app, "notes:voteLater", func(tx *eddy.Writer, a noteID) (eddy.JobID, error) {
		return vote.Schedule(tx, time.Now().Add(90*time.Minute), a)
	})
	eddy.Mutation(app, "notes:refuse", func(_ *eddy.Writer, a inRoom) (eddy.None, error) {
		return eddy.None{}, &eddy.Error{Code: "CLOSED", Message: "no notes in " + a.Room}
	})
	cli.Main(app)
}
