package eddysql_test

import (
	"context"
	"fmt"
	"log"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddysql"
)

func Example() {
	type Vote struct {
		eddy.Doc[Vote]
		Poll   string `json:"poll"`
		Choice string `json:"choice"`
	}
	type Tally struct {
		Choice string `json:"choice"`
		N      int    `json:"n"`
	}
	app := eddy.New()
	eddy.NewTable[Vote](app, "votes").Index("by_poll", "poll")
	tally := eddy.Query(app, "tally", func(q *eddy.Reader, poll string) ([]Tally, error) {
		return eddysql.Query[Tally](q, `SELECT choice, count(*) AS n FROM votes WHERE poll = ? GROUP BY choice`, poll)
	})
	vote := eddy.Mutation(app, "vote", func(tx *eddy.Writer, v Vote) (int, error) {
		return eddysql.Exec(tx, `INSERT INTO votes (poll, choice) VALUES (:poll, :choice)`, v)
	})
	db, err := app.Open(eddy.Options{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	ctx := context.Background()
	results := tally.Subscribe(db, "lunch")
	defer results.Close()
	fmt.Println(results.Next(ctx))
	fmt.Println(vote.Call(ctx, db, Vote{Poll: "lunch", Choice: "soup"}))
	fmt.Println(results.Next(ctx))
	// Output:
	// [] <nil>
	// 1 <nil>
	// [{soup 1}] <nil>
}
