package engine

import (
	"context"
	"fmt"

	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

// NewWatcher implements session.Backend.
func (e *Engine) NewWatcher(wake func()) *live.Watcher { return e.Hub.NewWatcher(wake) }

// NewSequence implements session.Backend.
func (e *Engine) NewSequence() *commit.Sequence { return e.committer.NewSequence() }

// Request implements session.Backend.
func (e *Engine) Request(name string, args value.JSON, caller *live.Caller) live.Request {
	return e.request(name, args, caller, fromClient)
}

// Subscription is Request for the server's own code.
func (e *Engine) Subscription(name string, args value.JSON, caller *live.Caller) live.Request {
	return e.request(name, args, caller, fromServer)
}

func (e *Engine) request(name string, args value.JSON, caller *live.Caller, from origin) (request live.Request) {
	defer func() { // the arguments may have unmarshalers of the application's
		if problem := recover(); problem != nil {
			request = live.Request{Refusal: fmt.Errorf("panic in the arguments of %s: %v", name, problem)}
		}
	}()
	f, err := e.lookup(name, KindQuery, caller, from)
	if err != nil {
		return live.Request{Refusal: err}
	}
	decoded, err := f.decodeArgs(args)
	if err == nil {
		args, err = value.Encode(decoded)
	}
	if f.volatile.Load() && err == nil {
		e.Touch(f.volatileSignal(), string(args))
	}
	request = live.Request{Function: &f.live, Args: args, Caller: caller, Refusal: err}
	if caller.System {
		request.Function = &f.systemLive
	}
	return request
}

// Mutation implements session.Backend.
func (e *Engine) Mutation(name string, args value.JSON, caller *live.Caller) func(*commit.Tx) (any, error) {
	f, err := e.lookup(name, KindMutation, caller, fromClient)
	return func(tx *commit.Tx) (any, error) {
		if err != nil {
			return nil, err
		}
		return f.mutate(tx, args, caller)
	}
}

// Result is what came of running a function once.
type Result struct {
	Value value.JSON
	// TS is the timestamp of the commit, or of the state that was read.
	TS    int64
	Wrote bool
}

// Run runs a function once for the server's own code. An empty kind allows any.
// A mutation may still take effect after ctx has ended.
func (e *Engine) Run(ctx context.Context, kind Kind, name string, args value.JSON, caller *live.Caller) (Result, error) {
	return e.run(ctx, kind, name, args, caller, fromServer)
}

// RunForClient is Run for a function of any kind that a client names.
func (e *Engine) RunForClient(ctx context.Context, name string, args value.JSON, caller *live.Caller) (Result, error) {
	return e.run(ctx, "", name, args, caller, fromClient)
}

func (e *Engine) run(ctx context.Context, kind Kind, name string, args value.JSON, caller *live.Caller, from origin) (Result, error) {
	f, err := e.lookup(name, kind, caller, from)
	if err != nil {
		return Result{}, err
	}
	result, err := f.runOnce(ctx, args, caller)
	if isBuilding(err) && from == fromServer && f.Kind != KindAction {
		if err = e.WaitForIndexes(ctx); err == nil {
			return f.runOnce(ctx, args, caller)
		}
	}
	return result, err
}

func (f *function) runOnce(ctx context.Context, args value.JSON, caller *live.Caller) (Result, error) {
	switch f.Kind {
	case KindQuery:
		return f.queryOnce(ctx, args, caller)
	case KindAction:
		encoded, err := f.act(ctx, args, caller)
		return Result{Value: encoded}, err
	}
	return f.engine.Commit(ctx, func(tx *commit.Tx) (any, error) { return f.mutate(tx, args, caller) })
}

// Commit runs what Mutation returned. It may still take effect after ctx has ended.
func (e *Engine) Commit(ctx context.Context, run func(*commit.Tx) (any, error)) (Result, error) {
	if err := e.Lapse(); err != nil {
		return Result{}, err
	}
	outcome := e.commit(ctx, run)
	encoded, _ := outcome.Value.(value.JSON)
	return Result{encoded, outcome.TS, outcome.Wrote}, outcome.Err
}

// commit runs a mutation, and waits for its outcome or the end of ctx.
func (e *Engine) commit(ctx context.Context, run func(*commit.Tx) (any, error)) commit.Outcome {
	if err := ctx.Err(); err != nil {
		return commit.Outcome{Err: err}
	}
	done := make(chan commit.Outcome, 1)
	e.NewSequence().Submit(commit.Mutation{Run: run, Done: func(outcome commit.Outcome) { done <- outcome }})
	select {
	case outcome := <-done:
		return outcome
	case <-ctx.Done():
		return commit.Outcome{Err: ctx.Err()}
	}
}

func (f *function) queryOnce(ctx context.Context, args value.JSON, caller *live.Caller) (Result, error) {
	m, err := f.engine.Present(ctx)
	if err != nil {
		return Result{}, err
	}
	defer m.Release()
	root, _, err := f.evaluate(ctx, live.Input{Snapshot: m.Snapshot, Clock: m.Clock, Args: args, Caller: caller})
	if err != nil {
		return Result{}, err
	}
	return Result{Value: result.JSON(root), TS: m.TS}, nil
}
