package main

import "github.com/eddy/eddy"

type signedComment struct {
	eddy.Doc[comment]
	By   *user  `json:"by"`
	Body string `json:"body"`
}

type onCard struct {
	Card eddy.ID[card] `json:"card"`
}

func (s *schema) declareComments(app *eddy.App) {
	signed := eddy.NewShape[signedComment](s.comments, eddy.With("by", eddy.ToOne(s.comments, s.users, eddy.Join{From: "user"})))

	eddy.Query(app, "comments:list", func(_ *eddy.Reader, a onCard) (eddy.List[signedComment], error) {
		return signed.List(s.commentsByCard.Eq(a.Card)), nil
	})
	eddy.Mutation(app, "comments:add", func(tx *eddy.Writer, a struct {
		ID eddy.ID[comment] `json:"id"`
		onCard
		Body string `json:"body"`
	}) (none eddy.None, err error) {
		c, err := s.cards.Get(tx, a.Card)
		if err != nil {
			return none, err
		}
		if err := s.comments.InsertAs(tx, a.ID, comment{onBoard: c.onBoard, Card: c.ID, User: me(tx), Body: a.Body}); err != nil {
			return none, err
		}
		return none, s.log(tx, c.onBoard, "commented on “%s”", c.Title)
	})
}
