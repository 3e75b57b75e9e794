package engine_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/engine"
)

type seat struct {
	eddy.Doc[seat]
	User string `json:"user"`
	Team string `json:"team"`
}

type memo struct {
	eddy.Doc[memo]
	Team   string        `json:"team"`
	Text   string        `json:"text"`
	Parent eddy.ID[memo] `json:"parent"`
}

// office is an application whose memos are for their team's eyes.
type office struct {
	app   *eddy.App
	db    *eddy.DB
	seats *eddy.Table[seat]
	memos *eddy.Table[memo]
	list  eddy.QueryFunc[eddy.None, eddy.List[memo]]
	// do runs next, which lets a test write its mutations in place.
	do   eddy.MutationFunc[eddy.None, eddy.None]
	next func(*eddy.Writer) error
}

func newOffice() *office {
	o := &office{app: eddy.New()}
	o.seats, o.memos = eddy.NewTable[seat](o.app, "seats"), eddy.NewTable[memo](o.app, "memos")
	byUser := o.seats.Index("by_user", "user")
	o.seats.ReadPolicy(func(*eddy.Reader) (eddy.Filter, error) { return eddy.Or(), nil })
	o.memos.ReadPolicy(func(q *eddy.Reader) (eddy.Filter, error) {
		seats, err := byUser.Eq(q.Identity().Subject).Collect(q)
		teams := []string{}
		for _, s := range seats {
			teams = append(teams, s.Team)
		}
		return eddy.In("team", teams), err
	})
	o.memos.WritePolicy(func(_ *eddy.Reader, before, after *memo) error {
		if before != nil && before.Text == "sealed" || after != nil && after.Team == "board" {
			return eddy.ErrForbidden
		}
		return nil
	})
	o.list = eddy.Query(o.app, "list", func(*eddy.Reader, eddy.None) (eddy.List[memo], error) { return o.memos.All().List(), nil })
	o.do = eddy.Mutation(o.app, "do", func(tx *eddy.Writer, _ eddy.None) (eddy.None, error) { return eddy.None{}, o.next(tx) })
	return o
}

func (o *office) as(user string) *eddy.DB { return o.db.As(eddy.Identity{Subject: user}) }

func (o *office) try(t *testing.T, db *eddy.DB, fn func(*eddy.Writer) error) error {
	o.next = fn
	_, err := o.do.Call(t.Context(), db, eddy.None{})
	return err
}

func (o *office) must(t *testing.T, db *eddy.DB, fn func(*eddy.Writer) error) {
	t.Helper()
	if err := o.try(t, db, fn); err != nil {
		t.Fatal(err)
	}
}

func put[T any](t *testing.T, o *office, table *eddy.Table[T], row T) (id eddy.ID[T]) {
	t.Helper()
	o.must(t, o.db, func(tx *eddy.Writer) (err error) {
		id, err = table.Insert(tx, row)
		return err
	})
	return id
}

func wantTexts(t *testing.T, memos []memo, want ...string) {
	t.Helper()
	var got []string
	for _, m := range memos {
		got = append(got, m.Text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if !errors.Is(err, &eddy.Error{Code: code}) {
		t.Errorf("got %v, want the code %s", err, code)
	}
}

func TestReadPolicyHoldsOnEveryPath(t *testing.T) {
	type thread struct {
		Parent  *memo  `json:"parent"`
		Replies []memo `json:"replies"`
		N       int    `json:"n"`
	}
	type paths struct {
		Hidden  eddy.One[memo]
		Page    eddy.Paged[memo]
		Count   eddy.View[int]
		Threads eddy.List[thread]
		Replied eddy.List[memo]
		Bypass  eddy.View[int]
		Read    []memo
	}
	o := newOffice()
	o.memos.Index("by_parent", "parent")
	replies := eddy.ToMany(o.memos, o.memos, eddy.Join{To: "parent"})
	threads := eddy.NewShape[thread](o.memos,
		eddy.With("parent", eddy.ToOne(o.memos, o.memos, eddy.Join{From: "parent"})), eddy.With("replies", replies), eddy.WithCount("n", replies))
	look := eddy.Query(o.app, "look", func(q *eddy.Reader, hidden eddy.ID[memo]) (paths, error) {
		all := o.memos.All()
		if _, err := o.memos.Get(q, hidden); !errors.Is(err, eddy.ErrNotFound) {
			t.Errorf("Get of a hidden row: %v", err)
		}
		read, err := all.Collect(q)
		return paths{
			o.memos.ByID(hidden), all.Page(eddy.PageRequest{PageSize: 5}), all.Count(), threads.List(all),
			all.Where(replies.Exists()).List(), all.Count().BypassPolicies(), read,
		}, err
	})
	o.db = eddytest.Open(t, o.app)
	put(t, o, o.seats, seat{User: "u", Team: "red"})
	hidden := put(t, o, o.memos, memo{Team: "blue", Text: "hidden parent"})
	shown := put(t, o, o.memos, memo{Team: "red", Text: "shown", Parent: hidden})
	put(t, o, o.memos, memo{Team: "blue", Text: "hidden reply", Parent: shown})

	for _, got := range []paths{eddytest.Call(t, o.as("u"), look, hidden), eddytest.Subscribe(t, o.as("u"), look, hidden).Next()} {
		wantTexts(t, got.Read, "shown")
		wantTexts(t, got.Page.Value().Rows, "shown")
		wantTexts(t, got.Replied.Value())
		if got.Hidden.Value() != nil || got.Count.Value() != 1 || got.Bypass.Value() != 3 {
			t.Errorf("row %v, count %d, bypassed count %d", got.Hidden.Value(), got.Count.Value(), got.Bypass.Value())
		}
		if all := got.Threads.Value(); len(all) != 1 || all[0].Parent != nil || len(all[0].Replies) != 0 || all[0].N != 0 {
			t.Errorf("threads: %+v", all)
		}
	}
}

func TestReadPolicyIsLiveAndSharesEqualViews(t *testing.T) {
	o := newOffice()
	o.db = eddytest.Open(t, o.app)
	leaving := put(t, o, o.seats, seat{User: "u", Team: "red"})
	put(t, o, o.seats, seat{User: "v", Team: "red"})
	u, v := eddytest.Subscribe(t, o.as("u"), o.list, eddy.None{}), eddytest.Subscribe(t, o.as("v"), o.list, eddy.None{})
	wantTexts(t, u.Next().Value())
	wantTexts(t, v.Next().Value())

	put(t, o, o.memos, memo{Team: "blue", Text: "unseen"})
	put(t, o, o.memos, memo{Team: "red", Text: "one"})
	wantTexts(t, u.Next().Value(), "one")
	wantTexts(t, v.Next().Value(), "one")
	e, _ := engine.Of(o.db)
	commits := e.Hub.Commits()
	if counts := commits[len(commits)-1].Tables[0].Counts; counts.Diffed != 1 || counts.Rerun != 0 {
		t.Errorf("got %+v, want one view for both users, and no run", counts)
	}

	o.must(t, o.db, func(tx *eddy.Writer) error {
		_, err := o.memos.Insert(tx, memo{Team: "red", Text: "two"})
		return errors.Join(err, o.seats.Delete(tx, leaving))
	})
	wantTexts(t, u.Next().Value())
	wantTexts(t, v.Next().Value(), "one", "two")
}

func TestSystemResultIsNotSharedWithUsers(t *testing.T) {
	o := newOffice()
	count := eddy.Query(o.app, "count", func(q *eddy.Reader, _ eddy.None) (int, error) { return o.seats.All().Count().Read(q) })
	o.db = eddytest.Open(t, o.app)
	put(t, o, o.seats, seat{User: "u"})
	for _, c := range []struct {
		db   *eddy.DB
		want int
	}{{o.db, 1}, {o.as("u"), 0}, {o.db, 1}} {
		if got := eddytest.Subscribe(t, c.db, count, eddy.None{}).Next(); got != c.want {
			t.Errorf("got %d, want %d", got, c.want)
		}
	}
}

func TestPoliciesBindMutations(t *testing.T) {
	o := newOffice()
	o.db = eddytest.Open(t, o.app)
	put(t, o, o.seats, seat{User: "u", Team: "red"})
	hidden, sealed := put(t, o, o.memos, memo{Team: "blue"}), put(t, o, o.memos, memo{Team: "red", Text: "sealed"})
	open := put(t, o, o.memos, memo{Team: "red"})
	u := o.as("u")

	wantCode(t, o.try(t, u, func(tx *eddy.Writer) error { return o.memos.Delete(tx, hidden) }), eddytype.CodeNotFound)
	wantCode(t, o.try(t, u, func(tx *eddy.Writer) error { return o.memos.Replace(tx, hidden, memo{Team: "red"}) }), eddytype.CodeNotFound)
	wantCode(t, o.try(t, u, func(tx *eddy.Writer) error { return o.memos.InsertAs(tx, hidden, memo{Team: "red"}) }), eddytype.CodeNotUnique)
	wantCode(t, o.try(t, u, func(tx *eddy.Writer) error { return o.memos.Delete(tx, sealed) }), eddytype.CodeForbidden)
	wantCode(t, o.try(t, u, func(tx *eddy.Writer) error {
		return o.memos.Update(tx, open, func(m *memo) { m.Team = "board" })
	}), eddytype.CodeForbidden)

	o.must(t, u, func(tx *eddy.Writer) error {
		if _, err := o.memos.Get(tx, hidden); !errors.Is(err, eddy.ErrNotFound) {
			t.Errorf("before joining: %v", err)
		}
		_, err := o.seats.Insert(tx, seat{User: "u", Team: "blue"})
		return errors.Join(err, o.memos.Delete(tx, hidden), eddy.BypassPolicies(tx, func() error { return o.memos.Delete(tx, sealed) }))
	})
}

func TestSignInAndInternalFunctions(t *testing.T) {
	app := eddy.New()
	app.RequireSignIn()
	hello := func(*eddy.Reader, eddy.None) (string, error) { return "hello", nil }
	eddy.Query(app, "usual", hello)
	eddy.Query(app, "public", hello, eddy.Public)
	hidden := eddy.Query(app, "internal", hello, eddy.Internal)
	eddy.Action(app, "relay", func(a *eddy.Actor, _ eddy.None) (string, error) {
		return hidden.Call(a.Context(), a.DB(), eddy.None{})
	}, eddy.Public)
	db := eddytest.Open(t, app)
	e, user := engine.Of(db.As(eddy.Identity{Subject: "u"}))

	_, err := e.RunForClient(t.Context(), "usual", "", e.Anonymous)
	wantCode(t, err, eddytype.CodeUnauthenticated)
	wantCode(t, e.Request("usual", "", e.Anonymous).Refusal, eddytype.CodeUnauthenticated)
	_, err = e.RunForClient(t.Context(), "internal", "", e.System)
	wantCode(t, err, eddytype.CodeFunctionNotFound)
	wantCode(t, e.Request("internal", "", user).Refusal, eddytype.CodeFunctionNotFound)
	for _, name := range []string{"public", "relay"} {
		if got, err := e.RunForClient(t.Context(), name, "", e.Anonymous); got.Value != `"hello"` {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if got, err := e.RunForClient(t.Context(), "usual", "", user); got.Value != `"hello"` {
		t.Errorf("signed in: got %v, %v", got, err)
	}
}

func TestIDOfAnotherTableIsNoConstant(t *testing.T) {
	o := newOffice()
	byParent := o.memos.Index("by_parent", "parent")
	o.db = eddytest.Open(t, o.app)
	other := put(t, o, o.seats, seat{})
	for _, rows := range []eddy.Range[memo]{
		byParent.Eq(other), byParent.In([]any{nil, other}), o.memos.All().Where(eddy.Neq("parent", other)),
	} {
		wantCode(t, o.try(t, o.db, func(tx *eddy.Writer) error {
			_, err := rows.Collect(tx)
			return err
		}), eddytype.CodeInvalidID)
	}
}
