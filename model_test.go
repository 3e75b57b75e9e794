package eddy_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"reflect"
	"slices"
	"sort"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/internal/engine"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/wire"
	"github.com/eddy/eddy/server"
)

var (
	modelFirst = flag.Uint64("model.seed", 0, "the first seed of TestModel")
	modelSeeds = flag.Uint64("model.seeds", 8, "how many seeds TestModel runs")
)

// TestModel draws a schema and queries, and lets clients of every kind write,
// subscribe, stall and reconnect at once. After each step that a client takes, all
// its results must equal a naive evaluation at that step's timestamp.
//
// A seed fixes all that is drawn. Ids and the order of goroutines are not, so a
// failure may need -count to come again.
func TestModel(t *testing.T) {
	for seed := *modelFirst; seed < *modelFirst+*modelSeeds; seed++ {
		for _, filter := range []bool{true, false} {
			t.Run(fmt.Sprintf("seed=%d/columnFilter=%t", seed, filter), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { openModel(t, seed, filter).run() })
			})
		}
	}
}

type model struct {
	t       *testing.T
	seed    uint64
	schema  modelDice
	queries []*modelQuery
	// policies holds read policies by subject and table.
	policies map[string]map[string]*query.Filter
	engine   *engine.Engine
	server   *server.Server

	mu      sync.Mutex
	ids     map[string][]modelID
	commits []modelCommit
}

type modelCommit struct {
	ts      int64
	effects []any
}

// must panics, since other goroutines than the test's call it.
func (m *model) must(err error) {
	if err != nil {
		panic(fmt.Sprintf("%s: %v", m.t.Name(), err))
	}
}

func openModel(t *testing.T, seed uint64, columnFilter bool) *model {
	m := &model{t: t, seed: seed, schema: newModelDice(seed, 0), ids: map[string][]modelID{}}
	d := &m.schema
	d.schema()
	app, tables := eddy.New(), map[string]*eddy.Table[modelRow]{}
	for _, name := range modelTables {
		tables[name] = eddy.NewTable[modelRow](app, name)
		for _, index := range d.indexesOf[name] {
			tables[name].Index(index, d.indexes[index]...)
		}
		tables[name].ReadPolicy(func(r *eddy.Reader) (eddy.Filter, error) {
			if m.policies["ann"][name] == m.policies[""][name] {
				return eddy.FilterOf(m.policies[""][name]), nil
			}
			return eddy.FilterOf(m.policies[r.Identity().Subject][name]), nil
		})
	}
	eddy.Query(app, "query", func(r *eddy.Reader, args struct{ N int }) (any, error) { return m.queries[args.N].runOnEngine(r) })
	eddy.Mutation(app, "write", func(tx *eddy.Writer, args modelWrite) (effects []modelEffect, err error) {
		err = engine.CallOf(tx).Bypass(func() (err error) {
			effects, err = (&modelTx{Writer: tx, tables: tables}).run(args)
			return err
		})
		return effects, err
	})
	db, err := app.OpenWith(eddy.Options{
		InMemory: true,
		Logger:   slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		Limits:   eddy.Limits{RetainTime: drawOne(*d, 3*time.Millisecond, time.Minute), RetainBytes: drawOne(*d, 0, 0, 1, 30_000)},
	}, func(o *engine.Options) { o.NoColumnFilter = !columnFilter })
	m.must(err)
	m.engine, _ = engine.Of(db)
	hub := m.engine.Hub
	hub.StepRows, hub.HistoryBytes = drawOne(*d, hub.StepRows, hub.StepRows, 2), drawOne(*d, hub.HistoryBytes, hub.HistoryBytes, 4000)
	m.server = server.New(db, server.Options{})
	t.Cleanup(func() {
		m.server.Close()
		m.must(db.Close())
	})

	m.write(modelWrite{Seed: d.Uint32(), Inserts: drawOne(*d, 3, 18, 36), IDs: m.ids})
	d.ids = m.drawWrite(*d).IDs
	m.queries, m.policies = d.queries(drawOne(*d, 4, 12, 24)), d.policies()
	m.addSecondPages()
	return m
}

// addSecondPages adds a query for the page after each page that has one.
func (m *model) addSecondPages() {
	for i, q := range m.queries {
		if !q.paged() {
			continue
		}
		out, err := m.engine.Run(m.t.Context(), engine.KindQuery, "query", value.JSON(fmt.Sprintf(`{"N":%d}`, i)), m.engine.Anonymous)
		if cursor, ok := out.Value.Member("nextCursor").Text(); ok && err == nil {
			next, spec := *q, *q.parts[0].spec
			next.after, next.parts = m.states()[0].pageEnd(&spec, nil).row, []modelPart{{spec: &spec}}
			spec.Page = new(*spec.Page)
			spec.Page.Cursor = eddy.Cursor(cursor)
			m.queries = append(m.queries, &next)
		}
	}
}

func (m *model) drawWrite(d modelDice) modelWrite {
	m.mu.Lock()
	defer m.mu.Unlock()
	args := modelWrite{Seed: d.Uint32(), IDs: map[string][]modelID{}}
	for table, ids := range m.ids {
		args.IDs[table] = slices.Clone(ids)
	}
	return args
}

func (m *model) write(args modelWrite) {
	encoded, err := value.Encode(args)
	m.must(err)
	out, err := m.engine.Run(m.t.Context(), engine.KindMutation, "write", encoded, m.engine.System)
	m.must(err)
	m.committed(out.TS, out.Value)
}

// committed notes a mutation's effects, and reports whether it had any.
func (m *model) committed(ts int64, encoded value.JSON) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	effects := naiveDecode(encoded).([]any)
	for _, effect := range effects {
		table, id := naiveGet(effect, "Table").(string), modelID(naiveGet(effect, "ID").(string))
		if i := slices.Index(m.ids[table], id); naiveGet(effect, "Row") == nil && i >= 0 {
			m.ids[table] = slices.Delete(m.ids[table], i, i+1)
		} else if i < 0 {
			m.ids[table] = append(m.ids[table], id)
		}
	}
	if len(effects) > 0 {
		m.commits = append(m.commits, modelCommit{ts, effects})
	}
	return len(effects) > 0
}

// states sorts the commits, and returns the data after each.
func (m *model) states() (states []naive) {
	slices.SortFunc(m.commits, func(a, b modelCommit) int { return cmp.Compare(a.ts, b.ts) })
	tables := map[string]map[string]naiveRow{"a": {}, "b": {}, "c": {}}
	for _, commit := range m.commits {
		tables = maps.Clone(tables)
		for _, effect := range commit.effects {
			table, id := naiveGet(effect, "Table").(string), naiveGet(effect, "ID").(string)
			tables[table] = maps.Clone(tables[table])
			if delete(tables[table], id); naiveGet(effect, "Row") != nil {
				tables[table][id] = naiveGet(effect, "Row").(naiveRow)
			}
		}
		states = append(states, naive{tables, m.schema.indexes, m.policies[""]})
	}
	return states
}

func (m *model) run() {
	var clients []*modelClient
	var links []modelLink
	add := func(name, subject string) *modelClient {
		dice := newModelDice(m.seed, uint64(1+len(clients)))
		clients = append(clients, &modelClient{model: m, dice: dice, name: name, subject: subject, subs: map[int64]*modelSubscription{}})
		return clients[len(clients)-1]
	}
	for _, features := range []wire.Features{{Patches: true}, {RowDiffs: true}, {}} {
		w := &modelWire{modelClient: add(fmt.Sprintf("the session with %+v", features), ""), features: features}
		w.connect()
		links = append(links, w)
	}
	for _, subject := range []string{"ann", "bob"} {
		links = append(links, newModelWatcher(add(subject, subject)))
	}

	var acting, listening sync.WaitGroup
	stop := make(chan time.Time)
	for i, c := range clients {
		acting.Add(1)
		listening.Go(func() {
			for range 50 {
				c.act(links[i])
			}
			acting.Done()
			links[i].listen(stop)
		})
	}
	acting.Wait()
	time.Sleep(time.Second) // fake time, which passes only once all are idle
	close(stop)
	listening.Wait()

	checker := modelChecker{model: m, states: m.states(), known: map[modelCase]any{}}
	for i, c := range clients {
		if w, ok := links[i].(*modelWire); ok && (w.pending > 0 || w.ts < w.owed || w.mirror.Version.QuerySet != w.sent) {
			m.t.Errorf("%s is at %+v with %d calls open, after %d changes and a write at %d", c.name, w.mirror.Version, w.pending, w.sent, w.owed)
		}
		for _, sub := range c.subs { // each has converged
			c.seen = append(c.seen, modelSighting{sub, math.MaxInt64, cmp.Or(sub.shown, `"no answer"`)})
		}
		checker.check(c)
		links[i].close()
	}
	time.Sleep(2 * time.Minute)
	if held := m.engine.Hub.Holdings(); held != (live.Holdings{}) {
		m.t.Errorf("with no clients the hub still holds %+v", held)
	}
}

type modelChecker struct {
	*model
	states []naive
	known  map[modelCase]any
}

type modelCase struct {
	query, state int
	subject      string
}

// stateAt returns the position of the last commit by ts.
func (m modelChecker) stateAt(ts int64) int {
	return max(0, sort.Search(len(m.commits), func(i int) bool { return m.commits[i].ts > ts })-1)
}

// as returns a state as the subject may see it.
func (m modelChecker) as(subject string, state int) naive {
	n := m.states[state]
	n.policies = m.policies[subject]
	return n
}

func (m modelChecker) check(c *modelClient) {
	for _, s := range c.seen {
		q, key := m.queries[s.sub.query], modelCase{s.sub.query, m.stateAt(s.ts), c.subject}
		got := naiveDecode(s.shown)
		want, ok := m.known[key]
		switch {
		case q.paged():
			want = m.closestPage(s.sub, key, got)
		case !ok:
			want = q.expect(m.as(c.subject, key.state), c.subject, naiveEnd{})
			m.known[key] = want
		}
		if !reflect.DeepEqual(got, want) {
			gotText, _ := json.Marshal(got)
			wantText, _ := json.Marshal(want)
			m.t.Errorf("%s, query %d, commit %d of %d, ts %d:\n got %s\nwant %s", c.name, key.query, key.state+1, len(m.states), s.ts, gotText, wantText)
			return
		}
	}
}

// closestPage returns got if that is right. A page must end where a first page
// would have at some moment between the subscription and its first result, and stay so.
func (m modelChecker) closestPage(sub *modelSubscription, key modelCase, got any) (want any) {
	q := m.queries[key.query]
	page, isPage := got.(naiveRow)
	if !isPage {
		return q.expect(m.as(key.subject, key.state), key.subject, naiveEnd{})
	}
	if page["hasMore"] == (page["nextCursor"] != nil) {
		delete(page, "nextCursor")
	}
	if sub.ends == nil {
		for state := m.stateAt(sub.since); state <= key.state; state++ {
			sub.ends = append(sub.ends, m.as(key.subject, state).pageEnd(q.parts[0].spec, q.after))
		}
		sub.ends = slices.CompactFunc(sub.ends, func(a, b naiveEnd) bool { return reflect.DeepEqual(a, b) })
	}
	sub.ends = slices.DeleteFunc(sub.ends, func(end naiveEnd) bool {
		want = q.expect(m.as(key.subject, key.state), key.subject, end)
		return !reflect.DeepEqual(got, want)
	})
	if len(sub.ends) > 0 {
		return got
	}
	return want
}
