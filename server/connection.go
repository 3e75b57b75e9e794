package server

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/eddy/eddy/internal/engine"
	"github.com/eddy/eddy/internal/session"
	"github.com/eddy/eddy/internal/work"
)

// connection is the I/O around one session. It has a goroutine for reading only.
// Writing borrows one from the pool, and a full socket blocks just that one: the
// session is not polled meanwhile, which is all the backpressure there is.
type connection struct {
	conn    Conn
	session *session.Session
	pool    *work.Pool
	flush   func()
	// wakes counts the calls of wake that flush has not served. The first one starts it.
	wakes atomic.Int32
	// flushed tells the reader that the session may have room again.
	flushed chan struct{}
	// violation is what the client did wrong, to be told before the close.
	violation atomic.Pointer[error]
	closed    atomic.Bool
}

// farewellTime is how long a client has to read why it is being dropped.
const farewellTime = time.Second

func newConnection(e *engine.Engine, conn Conn) *connection {
	c := &connection{conn: conn, pool: e.Pool, flushed: make(chan struct{}, 1)}
	c.flush = c.flushOnce
	c.session = session.New(e, e.Anonymous, c.wake)
	return c
}

func (c *connection) serve() {
	defer c.close()
	var violation error
	receive := func(message []byte) { violation = c.session.Receive(message) }
	for violation == nil {
		for c.session.Full() && !c.closed.Load() {
			<-c.flushed
		}
		if err := c.conn.Read(receive); isViolation(err) {
			violation = err
		} else if err != nil {
			return
		}
	}
	c.violation.Store(new(violation))
	c.wake()
	defer time.AfterFunc(farewellTime, c.close).Stop()
	for !c.closed.Load() {
		<-c.flushed
	}
}

func (c *connection) wake() {
	if c.wakes.Add(1) == 1 {
		c.pool.Go(c.flush)
	}
}

// maxPooledBytes keeps one large result from pinning its buffers for good.
const maxPooledBytes = 1 << 20

var scratches = sync.Pool{New: func() any { return new(session.Scratch) }}

func (c *connection) flushOnce() {
	scratch := scratches.Get().(*session.Scratch)
	wakes := c.wakes.Load()
	err := c.session.Poll(scratch)
	if violation := c.violation.Load(); violation != nil && err == nil {
		err = *violation
		scratch.Frames.Fatal(err.Error())
	}
	if messages := scratch.Frames.Messages(); len(messages) > 0 && c.conn.Write(messages...) != nil || err != nil {
		c.close()
	}
	if scratch.Size() <= maxPooledBytes {
		scratches.Put(scratch)
	}
	c.signal()
	if c.wakes.Add(-wakes) > 0 {
		c.pool.Go(c.flush) // behind the others that wait
	}
}

func (c *connection) signal() {
	select {
	case c.flushed <- struct{}{}:
	default:
	}
}

func (c *connection) close() {
	if !c.closed.Swap(true) {
		_ = c.conn.Close() // nothing is left to do about it
		c.session.Close()
		c.signal()
	}
}
