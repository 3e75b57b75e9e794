package session

import (
	"strconv"

	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/wire"
)

// recall is the command that tells a Convex client the responses which it lost with
// its last connection. That client asks for its queries before it sends its mutations
// again, and nothing says whether any will come, so the server speaks first. The client
// ignores a response that it has already.
type recall struct {
	convex *convex
	client string
	// since is the latest timestamp that the client has seen, in a response or a Transition.
	since int64
}

// apply holds the queries back as any mutation does. A write of the old connection is
// either in the receipts that it reads, or ends later and is relayed.
func (r *recall) apply(s *Session) bool {
	if r.client != r.convex.client {
		return true
	}
	s.host.returned.Store(r.client, r.convex)
	caller, calls := s.access.caller, s.needCalls()
	calls.mutations++
	calls.sequence.Submit(commit.Mutation{Run: s.host.Backend.Unheard(r.client, r.since, caller), Done: func(outcome commit.Outcome) {
		unheard, _ := outcome.Value.([]wire.Ruling)
		for _, ruling := range unheard {
			r.convex.tell(caller, wire.Response{
				RequestID: strconv.FormatInt(ruling.Seq, 10), Value: ruling.Value, TS: ruling.CommitTS, Replayed: true,
			})
		}
		s.later(func(*Scratch) { calls.mutations-- })
	}})
	return true
}

// relay passes a success on to the client's newer connection, if it has one. It needs no lock.
func (c *convex) relay(client string, caller *live.Caller, response wire.Response) {
	if newer, ok := c.session.host.returned.Load(client); ok && newer != c && response.Failure == nil {
		newer.(*convex).tell(caller, response)
	}
}

// tell sends the response to a mutation that this connection has not been sent. It needs no
// lock. No step is owed: one before the queries are answered would blank their results.
func (c *convex) tell(caller *live.Caller, response wire.Response) {
	s := c.session
	s.respond(len(response.Value), func(out *Scratch) {
		if caller.Subject == s.access.caller.Subject {
			c.mutated(out, response)
		}
	})
}

func (c *convex) closed() { c.session.host.returned.CompareAndDelete(c.client, c) }
