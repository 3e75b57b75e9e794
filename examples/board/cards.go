package main

import (
	"errors"

	"github.com/eddy/eddy"
)

// cardFace is a card as the board shows it.
type cardFace struct {
	ID eddy.ID[card] `json:"_id"`
	place
	Title    string      `json:"title"`
	Notes    string      `json:"notes"`
	Labels   []labelChip `json:"labels"`
	Comments int         `json:"comments"`
}

type labelChip struct {
	ID    eddy.ID[label] `json:"_id"`
	Name  string         `json:"name"`
	Color string         `json:"color"`
}

type cardID struct {
	ID eddy.ID[card] `json:"id"`
}

func (s *schema) declareCards(app *eddy.App) {
	labels := eddy.Through(eddy.ToMany(s.cards, s.tags, eddy.Join{To: "card"}), eddy.ToOne(s.tags, s.labels, eddy.Join{From: "label"}))
	faces := eddy.NewShape[cardFace](s.cards,
		eddy.With("labels", labels.OrderBy("name")),
		eddy.WithCount("comments", eddy.ToMany(s.cards, s.comments, eddy.Join{To: "card"})))

	eddy.Query(app, "cards:list", func(_ *eddy.Reader, a onBoard) (eddy.List[cardFace], error) {
		return faces.List(s.cardsByBoard.Eq(a.Board)), nil
	})
	eddy.Mutation(app, "cards:add", s.addCard)
	eddy.Mutation(app, "cards:edit", s.editCard)
	eddy.Mutation(app, "cards:move", s.moveCard)
	eddy.Mutation(app, "cards:label", s.labelCard)
	eddy.Mutation(app, "cards:remove", s.removeCard)
}

// addCard takes an id from the client, which can then edit the card while still offline.
func (s *schema) addCard(tx *eddy.Writer, a struct {
	cardID
	onBoard
	place
	Title string `json:"title"`
}) (none eddy.None, err error) {
	if err := s.cards.InsertAs(tx, a.ID, card{onBoard: a.onBoard, place: a.place, Title: a.Title}); err != nil {
		return none, err
	}
	return none, s.log(tx, a.onBoard, "added “%s”", a.Title)
}

// editCard changes only what is given, so that edits of the title and of the notes both stand.
func (s *schema) editCard(tx *eddy.Writer, a struct {
	cardID
	Title *string `json:"title"`
	Notes *string `json:"notes"`
}) (none eddy.None, err error) {
	return none, s.cards.Update(tx, a.ID, func(c *card) {
		if a.Title != nil {
			c.Title = *a.Title
		}
		if a.Notes != nil {
			c.Notes = *a.Notes
		}
	})
}

func (s *schema) moveCard(tx *eddy.Writer, a struct {
	cardID
	place
}) (none eddy.None, err error) {
	var before card
	err = s.cards.Update(tx, a.ID, func(c *card) { before, c.place = *c, a.place })
	if err != nil || before.Status == a.Status {
		return none, err
	}
	return none, s.log(tx, before.onBoard, "moved “%s” to %s", before.Title, columnNames[a.Status])
}

func (s *schema) labelCard(tx *eddy.Writer, a struct {
	cardID
	Label eddy.ID[label] `json:"label"`
	On    bool           `json:"on"`
}) (none eddy.None, err error) {
	c, cardErr := s.cards.Get(tx, a.ID)
	l, labelErr := s.labels.Get(tx, a.Label)
	if err := errors.Join(cardErr, labelErr); err != nil {
		return none, err
	}
	if c.Board != l.Board {
		return none, eddy.Errorf("WRONG_BOARD", "that label belongs to another board")
	}
	if a.On {
		_, err = s.tagsByCard.Upsert(tx, tag{onBoard: c.onBoard, Card: c.ID, Label: l.ID})
		return none, err
	}
	t, err := s.tagsByCard.Eq(c.ID).Eq(l.ID).First(tx)
	if errors.Is(err, eddy.ErrNotFound) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	return none, s.tags.Delete(tx, t.ID)
}

func (s *schema) removeCard(tx *eddy.Writer, a cardID) (none eddy.None, err error) {
	c, err := s.cards.Get(tx, a.ID)
	if err != nil {
		return none, err
	}
	if err := s.cards.Delete(tx, c.ID); err != nil {
		return none, err
	}
	return none, s.log(tx, c.onBoard, "deleted “%s”", c.Title)
}
