package query_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
)

type item struct {
	eddy.Doc[item]
	Room string   `json:"room"`
	Rank int      `json:"rank"`
	Tags []string `json:"tags"`
}

func TestMistakeIsAnErrorAndNeverAWiderRead(t *testing.T) {
	app := eddy.New()
	items := eddy.NewTable[item](app, "items")
	index := items.Index("by_room_rank", "room", "rank")
	inRoom := index.Eq("a")
	page := func(r eddy.Range[item], request eddy.PageRequest) func(*eddy.Reader) error {
		return func(q *eddy.Reader) error {
			_, err := r.Page(request).Read(q)
			return err
		}
	}
	collect := func(r eddy.Range[item]) func(*eddy.Reader) error {
		return func(q *eddy.Reader) error {
			_, err := r.Collect(q)
			return err
		}
	}
	continuing := func(r eddy.Range[item]) func(*eddy.Reader) error {
		return func(q *eddy.Reader) error {
			first, err := inRoom.Page(eddy.PageRequest{PageSize: 1}).Read(q)
			if err != nil {
				return err
			}
			return page(r, eddy.PageRequest{PageSize: 1, Cursor: first.NextCursor})(q)
		}
	}
	ranks := make([]int, 5000)
	for i := range ranks {
		ranks[i] = i
	}
	cases := []struct {
		read func(*eddy.Reader) error
		want string
	}{
		{collect(index.Gt("a").Eq(1)), "put equalities first"},
		{collect(inRoom.Eq(1).Eq(2)), "more equalities than its 2 columns"},
		{collect(inRoom.Gt(1).Gte(2)), `"rank" has two bounds on one side`},
		{collect(index.Prefix("a").Lt("b")), `"room" has two bounds on one side`},
		{collect(index.Eq(1)), `"room" holds a string`},
		{collect(inRoom.Prefix("1")), `"rank" holds a number`},
		{collect(index.In("a")), "In needs a slice"},
		{collect(index.Eq(make(chan int))), `column "room"`},
		{collect(inRoom.In(ranks)), "read them in parts"},
		{collect(index.Where(eddy.Not(eddy.Eq("rooms", "a")))), `no column "rooms"`},
		{collect(index.Where(eddy.Contains("rank", 1))), "Contains needs a string or a slice"},
		{collect(index.Where(eddy.Contains("tags", 1))), `"tags" holds a string`},
		{collect(index.OrderBy("tags")), "has no order"},
		{collect(index.Limit(-1)), "cannot be negative"},
		{page(index.Limit(1), eddy.PageRequest{PageSize: 1}), "a page cannot have a limit"},
		{page(index, eddy.PageRequest{PageSize: 1, Cursor: "garbage"}), "InvalidCursor"},
		{continuing(index.Eq("b")), "InvalidCursor"},
		{continuing(inRoom.Desc()), "InvalidCursor"},
		{continuing(inRoom.OrderBy("_creationTime")), "InvalidCursor"},
		{continuing(inRoom.Gt(-1)), "<nil>"}, // a bound may move
	}
	insert := eddy.Mutation(app, "insert", items.Insert)
	try := eddy.Query(app, "try", func(q *eddy.Reader, i int) (string, error) { return fmt.Sprint(cases[i].read(q)), nil })
	db := eddytest.Open(t, app)
	for rank := range 2 {
		eddytest.Call(t, db, insert, item{Room: "a", Rank: rank})
	}
	for i, c := range cases {
		if got := eddytest.Call(t, db, try, i); !strings.Contains(got, c.want) {
			t.Errorf("case %d: got %q, want %q in it", i, got, c.want)
		}
	}
}
