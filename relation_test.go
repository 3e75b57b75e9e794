package eddy_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytype"
)

// remark is on a card, and may answer another remark.
type remark struct {
	eddy.Doc[remark]
	Card   eddy.ID[card]   `json:"card"`
	Parent eddy.ID[remark] `json:"parent"`
	Text   string          `json:"text"`
}

func declareRemarks(s cardSandbox) *eddy.Table[remark] {
	remarks := eddy.NewTable[remark](s.app, "remarks")
	remarks.Index("by_card", "card")
	remarks.Index("by_parent", "parent")
	return remarks
}

func TestRulesOfRelations(t *testing.T) {
	for name, c := range map[string]struct {
		join eddy.Join
		// left is how many remarks outlive their card, and linked how many still name it.
		refused      bool
		left, linked int
	}{
		"dangle":           {eddy.Join{}, false, 2, 2},
		"required":         {eddy.Join{Required: true}, true, 2, 2},
		"restrict":         {eddy.Join{OnDelete: eddy.Restrict}, true, 2, 2},
		"cascade":          {eddy.Join{OnDelete: eddy.Cascade}, false, 0, 0},
		"required cascade": {eddy.Join{Required: true, OnDelete: eddy.Cascade}, false, 0, 0},
		"set null":         {eddy.Join{OnDelete: eddy.SetNull}, false, 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := declareCards(t)
			remarks := declareRemarks(s)
			c.join.From = "card"
			eddy.ToOne(remarks, s.cards, c.join)
			s.open(eddy.Options{})
			ids := s.deal("b", "target gone")
			s.write(deleting(s.cards, ids[1]))
			insertAll(s.sandbox, remarks, remark{Card: ids[0]}, remark{Card: ids[0]})

			broken := func(script writeScript) bool {
				err := s.try(script)
				if err != nil {
					s.refused(err, eddytype.CodeRelation, "remarks.card")
				}
				return err != nil
			}
			refused := broken(deleting(s.cards, ids[0]))
			left, linked := valueOf(s.sandbox, remarks.All().Count()), valueOf(s.sandbox, remarks.All().Where(eddy.Eq("card", ids[0])).Count())
			if refused != c.refused || left != c.left || linked != c.linked {
				t.Errorf("refused: %t, left: %d, linked: %d", refused, left, linked)
			}
			if broken(inserting(remarks, remark{})) != c.join.Required || broken(inserting(remarks, remark{Card: ids[1]})) != (name != "dangle") {
				t.Error("a row with no target was judged wrongly")
			}
		})
	}
}

func TestCascadeEndsInACycleAndIsAllOrNothing(t *testing.T) {
	s := declareCards(t)
	remarks := declareRemarks(s)
	eddy.ToOne(remarks, s.cards, eddy.Join{From: "card", OnDelete: eddy.Cascade})
	eddy.ToOne(remarks, remarks, eddy.Join{From: "parent", OnDelete: eddy.Cascade})
	s.open(eddy.Options{Limits: eddy.Limits{WriteRows: 4}})
	id := s.deal("b", "a")[0]
	chain := insertAll(s.sandbox, remarks, remark{Card: id})
	for i := range 3 {
		chain = append(chain, insertAll(s.sandbox, remarks, remark{Parent: chain[i]})...)
	}
	s.write(updating(remarks, chain[0], func(r *remark) { r.Parent = chain[2] }))
	var tooMany error
	s.write(func(tx *eddy.Writer) error {
		tooMany = s.cards.Delete(tx, id)
		return remarks.Delete(tx, chain[3])
	})
	s.refused(tooMany, eddytype.CodeLimit)
	s.expect(valueOf(s.sandbox, remarks.All().Count()), "3")
	s.write(deleting(s.cards, id))
	s.expect(valueOf(s.sandbox, remarks.All().Count()), "0")
}

func TestRequiredTargetSurvivesARace(t *testing.T) {
	s := declareCards(t)
	remarks := declareRemarks(s)
	eddy.ToOne(remarks, s.cards, eddy.Join{From: "card", Required: true})
	s.open(eddy.Options{})
	ids := s.deal("b", "a b")
	for _, scripts := range [][2]writeScript{
		{deleting(s.cards, ids[0]), inserting(remarks, remark{Card: ids[0]})},
		{inserting(remarks, remark{Card: ids[1]}), deleting(s.cards, ids[1])},
	} {
		pause, paused, resume := pauseOnce(t)
		slow := make(chan error)
		go func() { slow <- s.try(together(scripts[0], pause)) }()
		<-paused
		s.write(scripts[1])
		resume()
		s.refused(<-slow, eddytype.CodeRelation)
	}
}

func TestTreeStaysLive(t *testing.T) {
	type thread struct {
		Text    string   `json:"text"`
		Answers []thread `json:"answers"`
	}
	type discussed struct {
		Text    string   `json:"text"`
		N       int      `json:"n"`
		Threads []thread `json:"threads"`
	}
	for name, features := range encodings {
		t.Run(name, func(t *testing.T) {
			s := declareCards(t)
			remarks := declareRemarks(s)
			onCard, answers := eddy.ToMany(s.cards, remarks, eddy.Join{To: "card"}), eddy.ToMany(remarks, remarks, eddy.Join{To: "parent"})
			view := eddy.NewShape[discussed](s.cards,
				eddy.WithCount("n", onCard),
				eddy.With("threads", onCard.Desc().Limit(1), eddy.WithTree("answers", answers, 1)),
			).List(s.byBoard.Eq("b").Where(onCard.Exists()))
			s.open(eddy.Options{})
			ids := s.deal("b", "a b")
			p := s.connect(features)
			live := p.subscribe(returning(view))
			s.expect(live(), `[]`)

			top := insertAll(s.sandbox, remarks, remark{Card: ids[0], Text: "x"}, remark{Card: ids[0], Text: "y"})
			answer := insertAll(s.sandbox, remarks, remark{Parent: top[1], Text: "z"})[0]
			p.write(inserting(remarks, remark{Parent: answer, Text: "too deep"}))
			s.expect(live(), `[{"n":2,"text":"a","threads":[{"answers":[{"answers":[],"text":"z"}],"text":"y"}]}]`)
			p.write(together(
				updating(remarks, top[1], func(r *remark) { r.Card = ids[1] }),
				updating(remarks, answer, func(r *remark) { r.Parent = top[0] })))
			s.expect(live(), `[{"n":1,"text":"a","threads":[{"answers":[{"answers":[],"text":"z"}],"text":"x"}]},`+
				`{"n":1,"text":"b","threads":[{"answers":[],"text":"y"}]}]`)
			s.expect(s.queryRuns.Load(), "1")
			s.expect(valueOf(s.sandbox, view)[0].Threads[0].Answers[0].Text, `"z"`)
		})
	}
}

func TestTargetsStayLive(t *testing.T) {
	for name, features := range encodings {
		t.Run(name, func(t *testing.T) {
			s := declareCards(t)
			remarks := declareRemarks(s)
			cards := eddy.ToOne(remarks, s.cards, eddy.Join{From: "card"}).Targets(remarks.Index("by_text", "text").Eq("mine"))
			s.open(eddy.Options{})
			ids := s.deal("b", "a b c d")
			on := func(i int) remark { return remark{Card: ids[i], Text: "mine"} }
			links := insertAll(s.sandbox, remarks, on(2), remark{Text: "mine"}, on(0), remark{Card: ids[3]}, on(1), on(2))
			p := s.connect(features)
			lists := []eddy.List[card]{cards.List(), cards.Desc().Limit(2).List(), cards.Where(eddy.Neq("text", "a")).OrderBy("-text").List()}
			var live []func() any
			for _, list := range lists {
				live = append(live, p.subscribe(returning(list)))
			}
			expect := func(want ...string) {
				t.Helper()
				for i, list := range lists {
					s.holds(live[i](), want[i])
					s.holds(valueOf(s.sandbox, list), want[i])
				}
			}
			expect("c a b c", "c b", "c c b")
			p.write(updating(s.cards, ids[0], func(c *card) { c.Text = "z" }))
			expect("c z b c", "c b", "z c c b")
			p.write(deleting(s.cards, ids[2]))
			expect("z b", "b z", "z b")
			p.write(together(deleting(remarks, links[4]), updating(remarks, links[3], func(r *remark) { r.Text = "mine" })))
			expect("z d", "d z", "z d")
			s.expect(s.queryRuns.Load(), "27") // 3 subscriptions, and 2 for each valueOf
		})
	}
}

func TestTargetsAreARange(t *testing.T) {
	type title struct {
		Text string `json:"text"`
	}
	s := declareCards(t)
	remarks, titles := declareRemarks(s), eddy.NewShape[title](s.cards)
	onCard, answers := eddy.ToOne(remarks, s.cards, eddy.Join{From: "card"}), eddy.ToMany(remarks, remarks, eddy.Join{To: "parent"})
	s.cards.ReadPolicy(func(*eddy.Reader) (eddy.Filter, error) { return eddy.Neq("text", "b"), nil })
	remarks.ReadPolicy(func(*eddy.Reader) (eddy.Filter, error) { return eddy.Neq("text", "hidden"), nil })
	s.open(eddy.Options{})
	ids := s.deal("b", "a b c d")
	insertAll(s.sandbox, remarks, remark{Card: ids[3]}, remark{Card: ids[2], Text: "hidden"}, remark{Card: ids[1]}, remark{Card: ids[0]})
	cards := onCard.Targets(remarks.All())

	s.expect([]any{valueOf(s.sandbox, cards.Count()), valueOf(s.sandbox, cards.Sum("rank"))}, "[4,6]")
	s.expect(valueOf(s.sandbox, titles.One(cards.Desc())), `{"text":"a"}`)
	s.holds(valueOf(s.sandbox, onCard.Targets(remarks.All().OrderBy("-text")).List()), "c a b d")
	for want, r := range map[[2]string]eddy.Range[card]{{"d c b", "a"}: cards, {"a b c", "d"}: cards.OrderBy("rank")} {
		first := valueOf(s.sandbox, r.Page(eddy.PageRequest{PageSize: 3}))
		s.holds(first.Rows, want[0])
		s.holds(valueOf(s.sandbox, r.Page(eddy.PageRequest{PageSize: 3, Cursor: first.NextCursor})).Rows, want[1])
	}
	s.write(func(tx *eddy.Writer) error {
		all, err := cards.Collect(tx)
		first, firstErr := cards.First(tx)
		s.holds(append(all, first), "d c b a d")
		return errors.Join(err, firstErr)
	})
	for word, view := range map[string]any{
		"Where": cards.Eq("a").List(), "Limit after": onCard.Targets(remarks.All().Limit(1)).List(), "ToOne": answers.Targets(remarks.All()).List(),
	} {
		_, err := s.tryView(view)
		s.refused(err, "", word)
	}
	s.db = s.db.As(eddy.Identity{Subject: "anyone"})
	s.holds(valueOf(s.sandbox, cards.List()), "d a")
}

func TestEmptyIDProjectsToEmptyString(t *testing.T) {
	type link struct {
		Card string `json:"card"`
	}
	s := declareCards(t)
	remarks := declareRemarks(s)
	links := eddy.NewShape[link](remarks)
	s.open(eddy.Options{})
	insertAll(s.sandbox, remarks, remark{})
	s.expect(valueOf(s.sandbox, links.List(remarks.All())), `[{"card":""}]`)
}

func TestSummaryStaysLive(t *testing.T) {
	type totals struct {
		Board string   `json:"board"`
		N     int      `json:"n"`
		Sum   float64  `json:"sum"`
		Mean  *float64 `json:"mean"`
		First *string  `json:"first"`
		Top   *float64 `json:"top"`
	}
	s := declareCards(t)
	view := eddy.NewShape[totals](s.cards,
		eddy.Count("n"), eddy.Sum("sum", "rank"), eddy.Average("mean", "rank"), eddy.Min("first", "text"), eddy.Max("top", "rank")).List(s.cards.All())
	s.open(eddy.Options{})
	all := s.cards.All()
	s.expect([]any{valueOf(s.sandbox, all.Sum("rank")), valueOf(s.sandbox, all.Average("rank")), valueOf(s.sandbox, all.Min("rank"))}, "[0,null,null]")
	ids := append(s.deal("b", "x y z"), s.deal("a", "w")...)
	live := s.subscribe(returning(view))
	s.expect(live.Next(), `[{"board":"a","first":"w","mean":0,"n":1,"sum":0,"top":0},{"board":"b","first":"x","mean":1,"n":3,"sum":3,"top":2}]`)
	s.write(together(deleting(s.cards, ids[3]), deleting(s.cards, ids[0]), updating(s.cards, ids[2], func(c *card) { c.Board = "c" })))
	s.expect(live.Next(), `[{"board":"b","first":"y","mean":1,"n":1,"sum":1,"top":1},{"board":"c","first":"z","mean":2,"n":1,"sum":2,"top":2}]`)
	s.expect([]any{valueOf(s.sandbox, all.Average("rank")), valueOf(s.sandbox, all.Min("rank")), valueOf(s.sandbox, all.Max("rank"))}, "[1.5,1,2]")
}

func TestBuckets(t *testing.T) {
	type event struct {
		eddy.Doc[event]
		At time.Time `json:"at"`
	}
	type hourly struct {
		Hour time.Time `json:"hour"`
		N    int       `json:"n"`
	}
	s := newSandbox(t)
	events := eddy.NewTable[event](s.app, "events")
	hours := eddy.NewShape[hourly](events, eddy.Bucket("hour", "at", time.Hour), eddy.Count("n"))
	s.open(eddy.Options{})
	insertAll(s, events, event{At: time.UnixMilli(3_599_999)}, event{At: time.UnixMilli(-1)}, event{At: time.UnixMilli(0)})
	s.expect(valueOf(s, hours.List(events.All())), `[{"hour":"1969-12-31T23:00:00Z","n":1},{"hour":"1970-01-01T00:00:00Z","n":2}]`)
}

func TestFloatSumDoesNotDrift(t *testing.T) {
	s := openCards(t)
	ids := insertAll(s.sandbox, s.cards, card{Rank: 0.1}, card{Rank: 0.2}, card{Rank: 0.3}, card{})
	p := s.connect(encodings["patches"])
	sum := p.subscribe(returning(s.cards.All().Sum("rank")))
	for _, visitor := range []float64{1e300, -1e17, math.NaN(), math.Inf(1), 0.7} {
		p.write(updating(s.cards, ids[3], func(c *card) { c.Rank = visitor }))
		if got := sum().(float64); math.IsNaN(got) != math.IsNaN(visitor) || got == 0.6 {
			t.Errorf("got %v with %v among the rows", got, visitor)
		}
		p.write(updating(s.cards, ids[3], func(c *card) { c.Rank = 0 }))
		s.expect([]any{sum(), valueOf(s.sandbox, s.cards.All().Sum("rank"))}, "[0.6,0.6]")
	}
}

func TestCountIsNotBoundByReadRows(t *testing.T) {
	s := declareCards(t)
	s.open(eddy.Options{Limits: eddy.Limits{ReadRows: 10, ReadBytes: 2000}})
	ids := s.deal("b", strings.Repeat("x ", 500))
	live := s.subscribe(returning(s.cards.All().Count()))
	s.expect(live.Next(), "500")
	s.write(deleting(s.cards, ids[0]))
	s.expect([]any{live.Next(), valueOf(s.sandbox, s.cards.All().Count())}, "[499,499]")
}
