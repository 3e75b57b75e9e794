// Package session holds one client's protocol state. It does no I/O: messages
// go in through Receive, and frames come out of Poll.
//
// Nothing is queued for a client but the answers to its own messages and a few
// broadcasts. Results are looked at only when Poll is called, so a slow reader
// gets one merged step.
//
// A session takes commands and says what came of them. Only its encoding knows
// what either looks like on the wire.
package session

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eddy/eddy/internal/commit"
	"github.com/eddy/eddy/internal/live"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/wire"
)

// Backend is the database behind a session. *engine.Engine describes its methods.
type Backend interface {
	NewWatcher(wake func()) *live.Watcher
	NewSequence() *commit.Sequence
	Request(function string, args value.JSON, caller *live.Caller) live.Request
	Mutation(function string, args value.JSON, caller *live.Caller) func(*commit.Tx) (any, error)
	Once(stamp wire.Stamp, ackedThrough int64, lasting bool, caller *live.Caller, run func(*commit.Tx) (any, error)) func(*commit.Tx) (any, error)
	Verdicts(held, acked []wire.Stamp, caller *live.Caller) func(*commit.Tx) (any, error)
	Unheard(clientID string, since int64, caller *live.Caller) func(*commit.Tx) (any, error)
	Action(ctx context.Context, function string, args value.JSON, caller *live.Caller) (value.JSON, error)
	IsNode() bool
	DeploymentID() string
	Timestamp() int64
	Offers(function string) bool
	CursorAt(pin, key string) string
	EndsBefore(pin, cursor string) bool
}

// Host is what the sessions of one server share. Its fields do not change once it has a session.
type Host struct {
	Backend   Backend
	Anonymous *live.Caller
	Limits    Limits
	Load      Load
	// Go runs a task that may block.
	Go func(task func())
	// Verify checks a token. Its error is shown to the client, and has the code of an AuthError.
	Verify func(token string) (Grant, error)
	// Expiring asks that a session whose Expiry has come be polled at that time.
	Expiring func(time.Time)
	// Exchange is nil if broadcasts are off.
	Exchange *Exchange

	quotasMu sync.Mutex
	quotas   map[string]*Quota
	// returned holds the *convex of each client that has reconnected, by its id.
	returned sync.Map
}

// Link is a session's connection. Its methods must not block.
type Link interface {
	// Wake says that Poll may have something to send.
	Wake()
	// Hold counts bytes that wait for the client to read, or if negative no longer do.
	Hold(bytes int)
}

// encoding is one protocol's messages. Its methods are called under the session's lock.
type encoding interface {
	// decode enqueues the commands of one message.
	decode(s *Session, text []byte) error

	step(out *Scratch, step step)
	mutated(out *Scratch, response wire.Response)
	acted(out *Scratch, response wire.Response)
	ruled(out *Scratch, deploymentID string, held []wire.Stamp, receipts []wire.Receipt)
	signedIn(out *Scratch, grant Grant)
	// tokenRefused is about a token just offered, or else the one in force. It may
	// return an error to end the session.
	tokenRefused(out *Scratch, why wire.Failure, offered bool) error
	broadcast(out *Scratch, b *broadcast)
	broadcastRefused(out *Scratch, topic string, why wire.Failure)
	ping(out *Scratch)
	fatal(out *Scratch, why wire.Failure)
	closed()
}

// manners are what a protocol's clients need of the session itself. They never change.
type manners struct {
	// stepsForSignIn says that a step is how a client learns that its token was accepted.
	stepsForSignIn bool
	// endsWithToken says that a client whose token has expired does not go on anonymously.
	endsWithToken bool
	// impatient says that a client needs a ping between heartbeats too.
	impatient bool
}

// command is one thing that a client asks for.
type command interface {
	// apply returns false if the command has to wait for those before it to finish.
	apply(s *Session) bool
}

// ErrEnded is what Poll returns once a session has said all that it will.
var ErrEnded = errors.New("the session has ended")

// Session is safe for one goroutine that calls Receive and another that calls
// Poll. Any may call its other methods.
type Session struct {
	host     *Host
	link     Link
	encoding encoding
	// expiry is when the caller's token expires, in Unix microseconds, or zero.
	expiry atomic.Int64
	// beat is set while a heartbeat is due.
	beat    atomic.Bool
	manners manners

	mu      sync.Mutex
	access  access
	queries querySet
	calls   *calls // nil until needed
	topics  []string
	// inbox holds the commands that wait their turn. None is applied while paused.
	inbox  []command
	paused bool
	// queued is the size of the messages that have added to the inbox since it was empty.
	queued int
	// unfinished is the size of the messages received since nothing was pending.
	unfinished int
	// owedTS is the timestamp of the last response that no step has followed.
	owedTS int64
	// end is why Poll fails. violation says that the client is told.
	end       error
	violation bool
	stopping  bool
	closed    bool

	// The committer adds to the outbox while it holds the hub's lock, so that cannot
	// be under mu, which is held while calling the hub.
	outboxMu   sync.Mutex
	outbox     []func(*Scratch)
	broadcasts []*broadcast
}

func newSession(host *Host, link Link, encoding encoding) *Session {
	s := &Session{host: host, link: link, encoding: encoding, access: access{caller: host.Anonymous}}
	s.queries.watcher = host.Backend.NewWatcher(link.Wake)
	return s
}

// Receive takes one message, and reports whether it has room for another. If not,
// the client should not be read from until Poll has been called and Full is false.
func (s *Session) Receive(text []byte) (room bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end != nil || s.stopping || s.closed {
		return true
	}
	if s.pending() == 0 {
		s.unfinished = 0
	}
	s.unfinished += len(text)
	if err := s.encoding.decode(s, text); err != nil {
		s.violated(err)
	}
	if len(s.inbox) > 0 {
		s.queued += len(text)
		s.host.Load.Add(len(text))
	}
	return !s.full()
}

// Full reports that the client has sent more than the session may hold.
func (s *Session) Full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.full()
}

func (s *Session) full() bool {
	pending, limits := s.pending(), &s.host.Limits
	return pending >= limits.PendingCalls ||
		pending > 0 && (s.unfinished >= limits.MessageBytes || s.unfinished >= FreeBytes && s.host.Load.high())
}

// pending counts what will be answered with no more help from the client. That
// leaves out running actions, which may take long and have a limit of their own.
func (s *Session) pending() int {
	s.outboxMu.Lock()
	defer s.outboxMu.Unlock()
	return len(s.inbox) + len(s.queries.changes) + max(s.calls.mutating(), len(s.outbox))
}

// enqueue lets commands take effect in the order in which they came.
func (s *Session) enqueue(c command) {
	if len(s.inbox) > 0 || !s.try(c) {
		s.inbox = append(s.inbox, c)
	}
}

func (s *Session) try(c command) bool {
	if s.paused || s.end != nil {
		return false
	}
	if s.checkExpiry(); s.access.refused && s.manners.endsWithToken {
		if _, renews := c.(signIn); !renews {
			s.tellExpired()
			return false
		}
	}
	return c.apply(s)
}

func (s *Session) drain() {
	for len(s.inbox) > 0 && s.try(s.inbox[0]) {
		s.inbox[0], s.inbox = nil, s.inbox[1:]
	}
	if len(s.inbox) == 0 {
		s.dropInbox()
	}
}

func (s *Session) dropInbox() {
	if s.inbox = nil; s.queued > 0 {
		s.host.Load.Add(-s.queued)
		s.queued = 0
	}
}

// later has the next Poll call say, under mu. Any goroutine may call it, with any lock.
func (s *Session) later(say func(*Scratch)) {
	s.outboxMu.Lock()
	s.outbox = append(s.outbox, say)
	s.outboxMu.Unlock()
	s.link.Wake()
}

// Reject ends the session for something that the client did, which it is told.
func (s *Session) Reject(violation error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.violated(violation)
}

func (s *Session) violated(err error) {
	if s.end == nil {
		s.end, s.violation = err, true
		s.link.Wake()
	}
}

// Beat tells the client that the server is still there. It never blocks.
func (s *Session) Beat() {
	s.beat.Store(true)
	s.link.Wake()
}

// HalfBeat comes midway between two calls of Beat. It never blocks.
func (s *Session) HalfBeat() {
	if s.manners.impatient {
		s.Beat()
	}
}

// Stop makes the session take no more commands, and end once it has answered the
// calls that have begun.
func (s *Session) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopping = true
	s.dropInbox()
	s.link.Wake()
}

// Scratch is memory that Poll works in. Sessions can take turns with one.
type Scratch struct {
	// Frames are the messages to send.
	Frames     wire.Frames
	transition wire.Transition
	updates    []live.Update
}

// Size returns about how much memory the scratch has grown to.
func (s *Scratch) Size() int { return s.Frames.Cap() + s.transition.Size() }

// Poll puts all that there is to send in out.Frames. After an error, which the
// frames explain if the client may know, the connection must be closed.
func (s *Session) Poll(out *Scratch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	out.Frames.Reset()
	if s.closed {
		return nil
	}
	// A write's response is in the outbox before any batch can show that write. So
	// taking the batch first and sending it last keeps the two in order.
	batch, ready := s.nextBatch(out)
	// Only now does a token that is still good cover all that the batch shows.
	s.checkExpiry()
	s.emptyOutbox(out)
	if ready && !s.queries.outdated {
		s.step(out, batch)
	}
	if ready {
		clear(batch.Updates)
		out.updates = batch.Updates
	}
	if s.drain(); s.queries.outdated && s.access.tokens == 0 {
		s.askAgain()
	}
	if s.beat.Load() && s.beat.Swap(false) {
		s.encoding.ping(out)
		s.admitRefused()
	}
	if s.end == nil && s.stopping && s.calls.idle() {
		s.end = ErrEnded
	}
	if s.violation {
		s.violation = false
		s.encoding.fatal(out, wire.Violation(s.end))
	}
	return s.end
}

// nextBatch takes nothing while it is in doubt who the client is.
func (s *Session) nextBatch(out *Scratch) (live.Batch, bool) {
	if s.access.tokens > 0 || s.queries.outdated || s.end != nil {
		return live.Batch{}, false
	}
	batch, ready, err := s.queries.watcher.Next(out.updates)
	s.end = err
	return batch, ready
}

func (s *Session) emptyOutbox(out *Scratch) {
	s.outboxMu.Lock()
	outbox, broadcasts := s.outbox, s.broadcasts
	s.outbox, s.broadcasts = nil, nil
	s.outboxMu.Unlock()
	for _, say := range outbox {
		say(out)
	}
	for _, b := range broadcasts {
		if s.host.Exchange.MayListen(s.access.caller.Identity, b.Topic) {
			s.encoding.broadcast(out, b)
		}
	}
}

// Close ends the subscriptions and cancels the actions. Mutations that have begun still run.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	s.dropInbox()
	s.encoding.closed()
	s.queries.close()
	s.listen(nil)
	s.access.quota.Leave()
	if s.calls != nil {
		s.calls.cancel()
	}
}
