// Package session holds one client's protocol state. It does no I/O: messages
// go in through Receive, and frames come out of Poll.
//
// Nothing is queued for a client but the responses to its own calls. Results are
// looked at only when Poll is called, so a slow reader gets one merged step.
package session

import (
	"fmt"
	"sync"

	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/wire"
)

// Backend is the database behind a session.
type Backend interface {
	NewWatcher(wake func()) *live.Watcher
	NewSequence() *commit.Sequence
	// Request looks up a query for a caller.
	Request(function string, args value.JSON, caller *live.Caller) live.Request
	// Mutation looks up a mutation for a caller. Its outcome's value is a value.JSON.
	Mutation(function string, args value.JSON, caller *live.Caller) func(*commit.Tx) (any, error)
}

// maxPending is how many of a client's messages may be unanswered before it is
// no longer read from.
const maxPending = 1024

// Session is safe for one goroutine that calls Receive and another that calls Poll.
type Session struct {
	backend Backend
	wake    func()

	mu       sync.Mutex
	caller   *live.Caller
	sequence *commit.Sequence
	queries  querySet
	// inbox holds messages that must wait for earlier mutations.
	inbox []*wire.ClientMessage
	// calls counts the mutations whose responses are yet to be polled.
	calls int
	// owedTS is the timestamp of the last response that no step has followed.
	owedTS int64
	closed bool

	// The committer adds responses while it holds the hub's lock, so they cannot
	// be under mu, which is held while calling the hub.
	responsesMu sync.Mutex
	responses   []wire.Response
}

// New returns a session for caller. It calls wake, which must not block, when
// Poll may have something to say.
func New(backend Backend, caller *live.Caller, wake func()) *Session {
	s := &Session{backend: backend, wake: wake, caller: caller}
	s.queries.watcher = backend.NewWatcher(wake)
	return s
}

// Receive takes one message. An error means that the client broke the protocol.
func (s *Session) Receive(text []byte) error {
	message, err := wire.Parse[wire.ClientMessage](text)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inbox = append(s.inbox, message)
	return s.drain()
}

// Full reports that the client should not be read from until Poll has been called.
func (s *Session) Full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.inbox)+s.calls+len(s.queries.changes) >= maxPending
}

// drain lets messages take effect in the order in which they came.
func (s *Session) drain() error {
	for len(s.inbox) > 0 && !s.closed {
		message := s.inbox[0]
		switch message.Type {
		case wire.TypeConnect:
			s.queries.chain.Features = message.Connect.Features
		case wire.TypeMutation:
			s.mutate(message.Call)
		case wire.TypeModifyQuerySet:
			if s.calls > 0 {
				return nil // its answer must show those writes
			}
			s.queries.modify(message.QuerySetChange, func(add wire.Add) live.Request {
				return s.backend.Request(add.Function, add.Args, s.caller)
			})
			s.wake()
		default:
			return fmt.Errorf("malformed message: there is no type %.40q", message.Type)
		}
		s.inbox = s.inbox[1:]
	}
	s.inbox = nil
	return nil
}

func (s *Session) mutate(call wire.Call) {
	if s.sequence == nil {
		s.sequence = s.backend.NewSequence()
	}
	s.calls++
	s.sequence.Submit(commit.Mutation{
		Run: s.backend.Mutation(call.Function, call.Args, s.caller),
		Done: func(outcome commit.Outcome) {
			result, _ := outcome.Value.(value.JSON)
			s.responsesMu.Lock()
			s.responses = append(s.responses, wire.Response{RequestID: call.RequestID, Value: result, TS: outcome.TS, Err: outcome.Err})
			s.responsesMu.Unlock()
			s.wake()
		},
	})
}

// Scratch is memory that Poll works in. Sessions can take turns with one.
type Scratch struct {
	// Frames are the messages to send.
	Frames     wire.Frames
	transition wire.Transition
	updates    []live.Update
}

// Size returns about how much memory the scratch has grown to.
func (s *Scratch) Size() int { return s.Frames.Size() + s.transition.Size() }

// Poll puts all that there is to send in out.Frames. After an error, which the
// frames explain if the client may know, the connection must be closed.
func (s *Session) Poll(out *Scratch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	out.Frames.Reset()
	if s.closed {
		return nil
	}
	// A write's response is added before any batch can show that write. So
	// taking the batch first and sending it last keeps the two in order.
	batch, ready, err := s.queries.watcher.Next(out.updates)
	s.responsesMu.Lock()
	responses := s.responses
	s.responses = nil
	s.responsesMu.Unlock()
	for _, response := range responses {
		if out.Frames.Response(response); response.Err == nil {
			s.owedTS = max(s.owedTS, response.TS)
		}
	}
	s.calls -= len(responses)
	if err != nil {
		return err
	}
	if ready {
		tellTS := s.owedTS != 0 && batch.TS >= s.owedTS
		if s.queries.step(out, batch, tellTS); tellTS {
			s.owedTS = 0
		}
		clear(batch.Updates)
		out.updates = batch.Updates
	}
	if err := s.drain(); err != nil {
		out.Frames.Fatal(err.Error())
		return err
	}
	return nil
}

// Close ends the subscriptions. Mutations that have begun still run.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.queries.close()
}
