package session

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/wire"
)

// calls is a client's mutations and actions. The nil calls has none.
type calls struct {
	sequence *commit.Sequence
	rate     *rate.Limiter
	// mutations and actions count those whose responses are yet to be polled.
	mutations, actions int
	// actionBytes is the size of those actions' arguments.
	actionBytes int
	// ctx is that of the actions.
	ctx    context.Context
	cancel context.CancelFunc
	// broadcastRate is nil until the client publishes.
	broadcastRate *rate.Limiter
}

func (s *Session) needCalls() *calls {
	if s.calls == nil {
		s.calls = &calls{sequence: s.host.Backend.NewSequence(), rate: perSecond(s.host.Limits.CallRate)}
		s.calls.ctx, s.calls.cancel = context.WithCancel(context.Background())
	}
	return s.calls
}

func (c *calls) mutating() int {
	if c == nil {
		return 0
	}
	return c.mutations
}

func (c *calls) idle() bool { return c == nil || c.mutations+c.actions == 0 }

// begin admits one call, which must then End in the quota returned.
func (s *Session) begin() (*Quota, error) {
	if !s.needCalls().rate.Allow() {
		return nil, eddytype.Errorf(eddytype.CodeOverloaded,
			"the connection makes over %d calls a second; slow down, or raise Limits.CallRate", s.host.Limits.CallRate)
	}
	if err := s.access.quota.Begin(); err != nil {
		return nil, err
	}
	return s.access.quota, nil
}

// respond has the next Poll call say, and until then counts size against the client.
func (s *Session) respond(size int, say func(*Scratch)) {
	const worthCounting = 4 << 10
	if size < worthCounting {
		s.later(say)
		return
	}
	s.link.Hold(size)
	s.later(func(out *Scratch) {
		s.link.Hold(-size)
		say(out)
	})
}

// mutation is the command that runs a mutation.
type mutation struct {
	*wire.Call
	// order, if not nil, keeps it from overtaking a mutation that has to be sent again.
	order *order
	// cut, if not nil, is shared by a batch. It is set by the first transient failure,
	// after which the batch gets no more responses.
	cut *bool
	// lasting says that the client has no limit on how late it resends.
	lasting bool
	// wrap, if not nil, goes around the function, inside its receipt.
	wrap func(runner) runner
	// relay, if not nil, is also given the response, before any step can show the write. It must not block.
	relay func(*live.Caller, wire.Response)
}

// runner is the body of a mutation.
type runner = func(*commit.Tx) (any, error)

var errRefusedToken = eddytype.Errorf(eddytype.CodeUnauthenticated, "the token was refused or has expired; send a new one, and then this mutation again")

// apply passes even a refusal through the sequence, so that responses keep their order.
func (m mutation) apply(s *Session) bool {
	backend, caller := s.host.Backend, s.access.caller
	stamp, stamped := m.Stamp()
	ackedThrough := int64(-1)
	if m.AckedThrough != nil {
		ackedThrough = *m.AckedThrough
	}
	quota, refusal := s.begin()
	if refusal == nil && stamped && s.access.refused {
		refusal = errRefusedToken // an anonymous caller would not find its receipt
	}
	run := backend.Mutation(m.Function, m.Args, caller)
	if m.wrap != nil {
		run = m.wrap(run)
	}
	switch {
	case refusal != nil:
		run = func(*commit.Tx) (any, error) { return nil, refusal }
	case stamped:
		run = backend.Once(stamp, ackedThrough, m.lasting, caller, run)
	}
	switch {
	case m.order != nil && stamped:
		run = m.order.keep(stamp, ackedThrough, run)
	case m.cut != nil:
		run = m.order.follow(run)
	}
	s.calls.mutations++
	s.host.Load.Add(len(m.Args))
	s.calls.sequence.Submit(commit.Mutation{Run: run, Done: func(outcome commit.Outcome) {
		quota.End()
		s.host.Load.Add(-len(m.Args))
		response := responseOf(m.RequestID, outcome, stamped)
		if m.relay != nil {
			m.relay(caller, response)
		}
		s.respond(len(response.Value), func(out *Scratch) { s.mutated(out, response, m.cut) })
	}})
	return true
}

func responseOf(requestID string, outcome commit.Outcome, stamped bool) wire.Response {
	response := wire.Response{RequestID: requestID, TS: outcome.TS}
	if outcome.Err != nil {
		if response.Failure = new(wire.FailureOf(outcome.Err)); stamped || outcome.Err == errBehind { //nolint:errorlint // Is would compare codes
			response.Failure.Code = ""
		}
		return response
	}
	switch result := outcome.Value.(type) {
	case value.JSON:
		response.Value = result
	case wire.Receipt:
		if response.Value, response.Replayed = result.Value, result.Replayed; result.Replayed {
			response.TS = result.TS
		}
		if result.Verdict != wire.Applied {
			response.Failure = new(result.Failure)
		}
	}
	return response
}

func (s *Session) mutated(out *Scratch, response wire.Response, cut *bool) {
	s.calls.mutations--
	transient := response.Failure != nil && response.Failure.Code == ""
	if cut != nil && transient {
		if *cut {
			return
		}
		*cut = true
	}
	if response.Failure == nil {
		s.owedTS = max(s.owedTS, response.TS)
	}
	s.encoding.mutated(out, response)
}

// action is the command that starts an action.
type action struct{ *wire.Call }

func (a action) apply(s *Session) bool {
	if s.calls.mutating() > 0 {
		return false // it must see those writes
	}
	calls, caller, limit := s.needCalls(), s.access.caller, s.host.Limits.PendingCalls
	calls.actions, calls.actionBytes = calls.actions+1, calls.actionBytes+len(a.Args)
	done := func(result value.JSON, err error) {
		response := responseOf(a.RequestID, commit.Outcome{Value: result, Err: err}, false)
		s.respond(len(result), func(out *Scratch) {
			calls.actions, calls.actionBytes = calls.actions-1, calls.actionBytes-len(a.Args)
			s.encoding.acted(out, response)
		})
	}
	if calls.actions > limit {
		done("", eddytype.Errorf(eddytype.CodeOverloaded, "the connection has %d actions under way; wait for them, or raise Limits.PendingCalls", limit))
		return true
	}
	if most := s.host.Limits.MessageBytes; calls.actionBytes > most {
		done("", eddytype.Errorf(eddytype.CodeOverloaded, "the arguments of the actions under way are over %d bytes; wait for them, or raise Limits.MessageBytes", most))
		return true
	}
	if calls.actionBytes > FreeBytes && s.host.Load.Over() {
		done("", s.host.Load.Refusal())
		return true
	}
	quota, err := s.begin()
	if err != nil {
		done("", err)
		return true
	}
	s.host.Load.Add(len(a.Args))
	s.host.Go(func() {
		result, err := s.host.Backend.Action(calls.ctx, a.Function, a.Args, caller)
		quota.End()
		s.host.Load.Add(-len(a.Args))
		done(result, err)
	})
	return true
}

// handshake is the command that asks what became of earlier mutations, and lets
// the receipts of others go.
type handshake struct{ held, acked []wire.Stamp }

func (h handshake) apply(s *Session) bool {
	if s.access.refused {
		h.acked = nil // they are not the anonymous caller's to give up
	}
	backend, calls := s.host.Backend, s.needCalls()
	s.paused = true
	calls.mutations++
	calls.sequence.Submit(commit.Mutation{Run: backend.Verdicts(h.held, h.acked, s.access.caller), Done: func(outcome commit.Outcome) {
		receipts, _ := outcome.Value.([]wire.Receipt)
		size := 0
		for _, receipt := range receipts {
			size += len(receipt.Value)
		}
		s.respond(size, func(out *Scratch) {
			s.paused = false
			if calls.mutations--; outcome.Err != nil {
				why := wire.FailureOf(outcome.Err)
				s.violated(eddytype.Errorf(why.Code, "the handshake failed: %s", why.Text))
				return
			}
			s.encoding.ruled(out, backend.DeploymentID(), h.held, receipts)
		})
	}})
	return true
}
