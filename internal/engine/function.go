package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/wire"
	"github.com/eddy/eddy/internal/work"
)

// function is a declared function in one engine.
type function struct {
	*Function
	engine *Engine
	// No policy binds the system, so its runs are shared apart from all others.
	live, systemLive live.Function
	// volatile says that a run has read data outside the snapshots.
	volatile atomic.Bool
}

func (e *Engine) newFunction(def *Function) *function {
	f := &function{Function: def, engine: e}
	for _, shared := range []*live.Function{&f.live, &f.systemLive} {
		shared.Name, shared.Run, shared.Report = def.Name, f.runQuery, f.report
	}
	return f
}

// origin says who asks for a function.
type origin bool

const (
	fromClient origin = true
	fromServer origin = false
)

// lookup finds a function of that kind, or of any if kind is empty, that the
// caller may call.
func (e *Engine) lookup(name string, kind Kind, caller *live.Caller, from origin) (*function, error) {
	switch f := e.functions[name]; {
	case f == nil || f.Internal && from == fromClient:
		return nil, eddytype.Errorf(eddytype.CodeFunctionNotFound, "there is no function %.300q", name)
	case kind != "" && f.Kind != kind:
		return nil, eddytype.Errorf(eddytype.CodeFunctionNotFound, "there is no %s %q; its kind is %s", kind, name, f.Kind)
	case e.app.RequireSignIn && !f.Public && !f.Internal && !caller.SignedIn():
		return nil, eddytype.Errorf(eddytype.CodeUnauthenticated, "sign in to call %s", name)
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
	if observe := f.engine.observer.Load(); observe != nil {
		defer func(start time.Time) {
			(*observe)(Observation{f.Name, f.Kind, time.Since(start), err, call.reader.Used.Rows})
		}(time.Now())
	}
	defer func() {
		if err != nil && call.reader.Context.Err() != nil {
			err = context.Cause(call.reader.Context)
		}
	}()
	defer work.Recover(&err)
	decoded, err := f.decodeArgs(args)
	if err != nil {
		return "", err
	}
	returned, err := f.Run(call, decoded)
	if err != nil {
		// A nil pointer or a faulty marshaler in err must panic here, where that is caught.
		_, _ = err.Error(), wire.FailureOf(err)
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
	call := f.engine.queryCall(ctx, in)
	encoded, err := f.invoke(call, in.Args, &value.Encoder{AllowHoles: true})
	if in.Snapshot.Unbuilt() != nil {
		call.WatchSignal(builtSignal, "")
	}
	if call.volatile {
		f.volatile.Store(true)
		call.WatchSignal(f.volatileSignal(), string(in.Args))
	}
	call.end()
	out := live.Output{Value: encoded, Views: call.views, Reads: call.recorder.Reads, Personal: call.personal, Wake: call.wake, Pin: joinPins(call.pinned)}
	if err != nil {
		f.report(err)
		out.Err, out.Views, out.Pin = err, nil, in.Pin
	}
	return out
}

func (f *function) mutate(tx *commit.Tx, args value.JSON, caller *live.Caller) (value.JSON, error) {
	call := f.engine.mutationCall(tx, caller)
	defer call.end()
	encoded, err := f.invoke(call, args, new(value.Encoder))
	f.report(err)
	return encoded, err
}
