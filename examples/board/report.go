package main

import (
	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddysql"
)

type labelProgress struct {
	Name  string `json:"name"`
	Color string `json:"color"`
	Total int    `json:"total"`
	Done  int    `json:"done"`
}

// The report is as live as any other query, and the same policies bind it.
func (s *schema) declareReport(app *eddy.App) {
	eddy.Query(app, "report:byLabel", func(q *eddy.Reader, a onBoard) ([]labelProgress, error) {
		return eddysql.Query[labelProgress](q, `
			SELECT l.name, l.color, count(c._id) AS total, count(*) FILTER (WHERE c.status = 'done') AS done
			FROM labels l
			LEFT JOIN tags t ON t.label = l._id
			LEFT JOIN cards c ON c._id = t.card
			WHERE l.board = :board
			GROUP BY l._id
			ORDER BY l.name`, a)
	})
}
