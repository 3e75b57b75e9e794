package main

import (
	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddysql"
)

type tally struct {
	Author string `json:"author"`
	N      int    `json:"n"`
}

func declareSQL(app *eddy.App) {
	eddy.Query(app, "sql:list", func(q *eddy.Reader, a inRoom) ([]message, error) {
		return eddysql.Query[message](q, `SELECT * FROM messages WHERE room = :room ORDER BY _creationTime`, a)
	})
	eddy.Query(app, "sql:tally", func(q *eddy.Reader, a inRoom) ([]tally, error) {
		return eddysql.Query[tally](q, `SELECT author, count(*) AS n FROM messages WHERE room = :room GROUP BY author ORDER BY author`, a)
	})
	eddy.Mutation(app, "sql:reassign", func(tx *eddy.Writer, a struct {
		inRoom
		From string `json:"from"`
		To   string `json:"to"`
	}) (int, error) {
		return eddysql.Exec(tx, `UPDATE messages SET author = :to WHERE room = :room AND author = :from`, a)
	})
}
