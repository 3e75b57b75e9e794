package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/view"
)

// function is a declared function in one engine.
type function struct {
	*Function
	engine *Engine
	live   live.Function
}

func (e *Engine) newFunction(def *Function) *function {
	f := &function{Function: def, engine: e}
	f.live.Name, f.live.Run, f.live.Report = def.Name, f.runQuery, f.report
	return f
}

// lookup finds a function of that kind, or of any if kind is empty.
func (e *Engine) lookup(name string, kind Kind) (*function, error) {
	switch f := e.functions[name]; {
	case f == nil:
		return nil, eddytype.Errorf(eddytype.CodeFunctionNotFound, "there is no function %.300q", name)
	case kind != "" && f.Kind != kind:
		return nil, eddytype.Errorf(eddytype.CodeFunctionNotFound, "there is no %s %q; its kind is %s", kind, name, f.Kind)
	default:
		return f, nil
	}
}

// decodeArgs returns a pointer to the arguments. None at all count as {}.
func (f *function) decodeArgs(args value.JSON) (any, error) {
	if args.OrNull() == value.Null && f.Args.Kind() == value.KindObject {
		args = "{}"
	}
	pointer := reflect.New(f.Args.Go).Interface()
	if err := (value.Decoder{Strict: true, CheckID: f.engine.checkID}).Decode(args, pointer); err != nil {
		return nil, eddytype.Errorf(eddytype.CodeInvalidArguments, "arguments of %s: %v", f.Name, err)
	}
	return pointer, nil
}

// invoke runs the application's code, and encodes what it returns.
func (f *function) invoke(call *Call, args value.JSON, encoder *value.Encoder) (result value.JSON, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("panic: %v\n%s", problem, debug.Stack())
		}
		if err != nil && call.reader.Context.Err() != nil {
			err = context.Cause(call.reader.Context)
		}
	}()
	decoded, err := f.decodeArgs(args)
	if err != nil {
		return "", err
	}
	returned, err := f.Run(call, decoded)
	if err != nil {
		return "", err
	}
	if result, err = encoder.Encode(returned); err != nil {
		return "", fmt.Errorf("encoding the result: %w", err)
	}
	if limit := f.engine.Limits.ReadBytes; len(result) > limit {
		return "", eddytype.Errorf(eddytype.CodeLimit, "the result is over %d bytes; return less, or raise Limits.ReadBytes", limit)
	}
	return result, call.planViews(encoder.Holes)
}

// report logs an error whose cause the caller will not be shown.
func (f *function) report(err error) {
	_, shown := errors.AsType[*eddytype.Error](err)
	if err != nil && !errors.Is(err, context.Canceled) && (!shown || errors.Is(err, f.engine.timedOut)) {
		f.engine.Logger.Error("function failed", "function", f.Name, "error", err)
	}
}

func (f *function) runQuery(ctx context.Context, in live.Input) live.Output {
	recorder := &query.Recorder{State: store.State{Snapshot: in.Snapshot}}
	call := f.engine.newCall(ctx, recorder, in.Caller)
	call.recorder, call.clock, call.pins = recorder, in.Clock, splitPins(in.Pin)
	encoded, err := f.invoke(call, in.Args, &value.Encoder{AllowHoles: true})
	call.end()
	out := live.Output{Value: encoded, Views: call.views, Reads: recorder.Reads, Personal: call.personal, Wake: call.wake, Pin: joinPins(call.pinned)}
	if err != nil {
		f.report(err)
		out.Err, out.Views, out.Pin = err, nil, in.Pin
	}
	return out
}

// NewWatcher implements session.Backend.
func (e *Engine) NewWatcher(wake func()) *live.Watcher { return e.Hub.NewWatcher(wake) }

// NewSequence implements session.Backend.
func (e *Engine) NewSequence() *commit.Sequence { return e.committer.NewSequence() }

// Request implements session.Backend.
func (e *Engine) Request(name string, args value.JSON, caller *live.Caller) (request live.Request) {
	defer func() { // the arguments may have unmarshalers of the application's
		if problem := recover(); problem != nil {
			request = live.Request{Refusal: fmt.Errorf("panic in the arguments of %s: %v", name, problem)}
		}
	}()
	f, err := e.lookup(name, KindQuery)
	if err != nil {
		return live.Request{Refusal: err}
	}
	decoded, err := f.decodeArgs(args)
	if err == nil {
		args, err = value.Encode(decoded)
	}
	return live.Request{Function: &f.live, Args: args, Caller: caller, Refusal: err}
}

// Mutation implements session.Backend.
func (e *Engine) Mutation(name string, args value.JSON, caller *live.Caller) func(*commit.Tx) (any, error) {
	f, err := e.lookup(name, KindMutation)
	return func(tx *commit.Tx) (any, error) {
		if err != nil {
			return nil, err
		}
		call := e.newCall(tx.Context, tx, caller)
		call.tx = tx
		defer call.end()
		encoded, err := f.invoke(call, args, new(value.Encoder))
		f.report(err)
		return encoded, err
	}
}

// Result is what came of running a function once.
type Result struct {
	Value value.JSON
	// TS is the timestamp of the commit, or of the state that was read.
	TS    int64
	Wrote bool
}

// Run runs a function once. An empty kind allows any. A mutation may still take
// effect after ctx has ended.
func (e *Engine) Run(ctx context.Context, kind Kind, name string, args value.JSON, caller *live.Caller) (Result, error) {
	f, err := e.lookup(name, kind)
	switch {
	case err != nil:
		return Result{}, err
	case f.Kind == KindQuery:
		return e.queryOnce(ctx, f, args, caller)
	}
	return e.commit(ctx, e.Mutation(name, args, caller))
}

func (e *Engine) commit(ctx context.Context, run func(*commit.Tx) (any, error)) (Result, error) {
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	done := make(chan commit.Outcome, 1)
	e.NewSequence().Submit(commit.Mutation{Run: run, Done: func(outcome commit.Outcome) { done <- outcome }})
	select {
	case outcome := <-done:
		encoded, _ := outcome.Value.(value.JSON)
		return Result{encoded, outcome.TS, outcome.Wrote}, outcome.Err
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
}

func (e *Engine) queryOnce(ctx context.Context, f *function, args value.JSON, caller *live.Caller) (Result, error) {
	snapshot, clock, err := e.Hub.Present()
	if err != nil {
		return Result{}, err
	}
	defer snapshot.Release()
	ctx, cancel := context.WithTimeoutCause(ctx, e.Limits.FunctionTime, e.timedOut)
	defer cancel()
	out := f.runQuery(ctx, live.Input{Snapshot: snapshot, Clock: clock, Args: args, Caller: caller})
	if len(out.Views) == 0 {
		return Result{Value: out.Value, TS: snapshot.TS}, out.Err
	}
	reader := &query.Reader{Context: ctx, Source: &query.Recorder{State: store.State{Snapshot: snapshot}}, Limit: e.budget()}
	parts := make([]result.Node, len(out.Views))
	for i, plan := range out.Views {
		v, err := view.Build(reader, plan)
		if err != nil {
			f.report(err)
			return Result{}, err
		}
		parts[i] = v.Root()
	}
	return Result{Value: result.JSON(result.NewTemplate(out.Value).Fill(parts, nil)), TS: snapshot.TS}, nil
}
