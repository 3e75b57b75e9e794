package engine

import (
	"context"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/value"
)

// Action runs an action for a client.
func (e *Engine) Action(ctx context.Context, name string, args value.JSON, caller *live.Caller) (value.JSON, error) {
	f, err := e.lookup(name, KindAction, caller, fromClient)
	if err != nil {
		return "", err
	}
	return f.act(ctx, args, caller)
}

// act returns when ctx ends or time is up, even if the action does not.
func (f *function) act(ctx context.Context, args value.JSON, caller *live.Caller) (value.JSON, error) {
	e := f.engine
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(e.ctx, func() { cancel(context.Cause(e.ctx)) })()
	ctx, stop := context.WithTimeoutCause(ctx, e.Limits.ActionTime, eddytype.Errorf(eddytype.CodeTimeout,
		"the action ran for more than %v; make it do less, or raise Limits.ActionTime", e.Limits.ActionTime))
	defer stop()

	type outcome struct {
		value value.JSON
		err   error
	}
	done := make(chan outcome, 1)
	e.Pool.Go(func() {
		encoded, err := f.invoke(e.newCall(ctx, nil, caller), args, new(value.Encoder))
		f.report(err)
		done <- outcome{encoded, err}
	})
	select {
	case out := <-done:
		return out.value, out.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// Handle returns the database as the caller uses it, for an action.
func (c *Call) Handle() Handle { return Handle{c.engine, c.caller} }
