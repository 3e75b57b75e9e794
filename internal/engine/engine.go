// Package engine joins the store, the committer and the live hub into one
// database, and runs an application's functions on it. Nothing here is generic:
// package eddy erases its types when they are declared.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/replica"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/work"
)

// Options configure an Engine. All but FS and Fleet must be set.
type Options struct {
	Dir    string
	FS     vfs.FS
	Fleet  replica.Home
	Logger *slog.Logger
	Limits Limits
	// NoColumnFilter is for tests; see live.Config.
	NoColumnFilter bool
}

// Engine is an open database. Goroutines may share it.
type Engine struct {
	Options
	Pool *work.Pool
	Hub  *live.Hub
	// System is the caller to whom no access rule applies, and Anonymous is nobody.
	System, Anonymous *live.Caller

	// ctx ends when the engine closes.
	ctx  context.Context
	stop context.CancelCauseFunc

	app         *App
	system      systemTables
	scheduler   scheduler
	attachments attachments
	builds      builds
	ties        ties
	observer    atomic.Pointer[func(Observation)]
	store       *store.Store
	committer   *commit.Committer
	sealer      *query.Sealer
	tables      map[string]*table
	byNumber    map[uint32]*table
	rowTypes    map[reflect.Type]*table
	functions   map[string]*function
	// overdue counts, by receipt id, how often a mutation ran out of time.
	overdue  sync.Map
	timedOut error
	close    func() error
}

// table is a declared table as it is stored.
type table struct {
	*store.Table
	def *Table
	// references are the rules of relations from this table, and referrers those to it.
	references, referrers []*reference
	// rules are the fleet's unique indexes, or nil with no fleet.
	rules atomic.Pointer[[]uniqueRule]
}

// Open checks the declarations and opens their database. The engine keeps app,
// which must not change afterwards.
func Open(app *App, opts Options) (*Engine, error) {
	e := &Engine{Options: opts, Pool: new(work.Pool), app: app}
	var first *store.Snapshot
	err := app.Err()
	switch {
	case err != nil:
	case e.IsNode():
		first, err = e.openNode(true)
	default:
		first, _, err = e.openStore(store.Options{Drop: app.Dropped})
	}
	if err != nil {
		return nil, err
	}
	app.open.Add(1)
	e.sealer = query.NewSealer(e.store.Secret())
	e.System, _ = live.NewCaller(eddytype.Identity{System: true})
	e.Anonymous, _ = live.NewCaller(eddytype.Identity{})
	e.timedOut = eddytype.Errorf(eddytype.CodeTimeout,
		"the function ran for more than %v; make it do less, or raise Limits.FunctionTime", opts.Limits.FunctionTime)
	e.Hub = live.New(live.Config{
		Pool: e.Pool, Budget: e.budget(), Timeout: opts.Limits.FunctionTime, TimeoutErr: e.timedOut,
		RetainFor: opts.Limits.RetainTime, RetainBytes: opts.Limits.RetainBytes, NoColumnFilter: opts.NoColumnFilter,
		WatcherBytes: 2 * opts.Limits.ReadBytes,
		WatcherErr: eddytype.Errorf(eddytype.CodeLimit,
			"the connection's results come to over %d bytes; subscribe to less, or raise Limits.ReadBytes", 2*opts.Limits.ReadBytes),
	}, first)
	e.committer = commit.New(commit.Config{
		Store: e.store, Node: e.ties.node, Pool: e.Pool, Publish: e.Hub.Advance, Timeout: opts.Limits.FunctionTime, TimeoutErr: e.timedOut,
	}, first)
	e.ctx, e.stop = context.WithCancelCause(context.Background())
	e.close = sync.OnceValue(e.shutDown)
	e.startBuilds(first)
	first.Release()
	e.scheduler.init(e)
	if e.IsNode() {
		err = e.agree()
	}
	if err == nil {
		err = e.migrate()
	}
	if err == nil {
		err = e.startScheduler()
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	go e.expireReceipts()
	return e, nil
}

// openStore returns the first snapshot, and the system's and the application's tables.
func (e *Engine) openStore(opts store.Options) (first *store.Snapshot, defs []store.TableDef, err error) {
	if err := e.app.Err(); err != nil {
		return nil, nil, err
	}
	defs, bindSystem := e.system.declare()
	for _, t := range e.app.Tables {
		defs = append(defs, t.TableDef)
	}
	// Declarations that are refused must leave the catalog as it was.
	opts.Check = func(stored func(string) *store.Table) error {
		bindSystem(stored)
		return e.bind(e.app, stored)
	}
	opts.Dir, opts.FS, opts.Tables, opts.CacheBytes, opts.Logger = e.Dir, e.FS, defs, int64(e.Limits.CacheBytes), e.Logger
	e.store, first, err = store.Open(opts)
	return first, defs, err
}

// bind ties the declarations to the stored tables, and checks all that refers to them.
func (e *Engine) bind(app *App, stored func(string) *store.Table) error {
	e.tables, e.byNumber, e.rowTypes = map[string]*table{}, map[uint32]*table{}, map[reflect.Type]*table{}
	for _, def := range app.Tables {
		t := &table{Table: stored(def.Name), def: def}
		e.tables[t.Name], e.byNumber[t.Number], e.rowTypes[t.Type.Go] = t, t, t
	}
	e.functions = map[string]*function{}
	for _, def := range app.Functions {
		e.functions[def.Name] = e.newFunction(def)
	}
	var errs []error
	for _, relation := range app.Relations {
		errs = append(errs, e.bindRelation(relation))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, spec := range app.Shapes {
		if _, err := query.Compile(unrestricted{e}, spec); err != nil {
			errs = append(errs, fmt.Errorf("shape %v: %w", spec.Shape.Type.Go, err))
		}
	}
	return errors.Join(errs...)
}

func (e *Engine) budget() query.Budget {
	return query.Budget{Rows: e.Limits.ReadRows, Bytes: e.Limits.ReadBytes}
}

// Table returns the declared table with that name, or nil.
func (e *Engine) Table(name string) *store.Table {
	if t := e.tables[name]; t != nil {
		return t.Table
	}
	return nil
}

// Tables returns the application's tables, in the order of their declarations.
func (e *Engine) Tables() []*store.Table {
	tables := make([]*store.Table, len(e.app.Tables))
	for i, def := range e.app.Tables {
		tables[i] = e.Table(def.Name)
	}
	return tables
}

// unrestricted is the query.Schema of the engine's own reads.
type unrestricted struct{ *Engine }

func (unrestricted) Restriction(*store.Table) (*query.Filter, error) { return nil, nil }

func (u unrestricted) CheckID(rowType reflect.Type, id string) error { return u.checkID(rowType, id) }

// Health returns how many functions and tables there are, and why writes are
// refused or results are in doubt, if they are.
func (e *Engine) Health() (functions, tables int, err error) {
	return len(e.functions), len(e.tables), cmp.Or(e.committer.Err(), e.Lapse())
}

// Close makes accepted writes durable, stops all functions and closes the store.
func (e *Engine) Close() error { return e.close() }

func (e *Engine) shutDown() error {
	e.stop(commit.ErrClosed)
	e.scheduler.woken.Ring()
	e.committer.Close()
	if e.IsNode() {
		e.ties.log.Close()
	}
	e.Hub.Close(commit.ErrClosed)
	e.builds.running.Wait()
	e.Pool.Close()
	ctx, cancel := context.WithTimeout(context.Background(), e.Limits.FunctionTime)
	defer cancel()
	defer e.app.open.Add(-1)
	return errors.Join(e.store.Close(ctx), e.attachments.close())
}
