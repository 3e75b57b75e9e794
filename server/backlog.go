package server

import (
	"slices"
	"sync"
	"time"

	"github.com/eddy/eddy/internal/socket"
)

// backlog bounds the memory that waits for slow readers, over the whole server.
//
// Results are streamed from the memory that all share, so what counts here is responses,
// and whole messages for a Conn that cannot stream. Over the limit, those who have
// taken nothing for longest are closed. Only a large message for such a Conn waits.
type backlog struct {
	limit int

	mu sync.Mutex
	// eased is signalled when a debt shrinks.
	eased   sync.Cond
	bytes   int
	debtors []*connection
	// reviewing is set while a timer is due to call review.
	reviewing bool
}

// debt is one connection's part of the backlog, under its lock.
type debt struct {
	bytes int
	// since is when the client last took something.
	since time.Time
	// slot is its position in debtors, while it has bytes.
	slot int
}

// patience is how long a client may make no progress while it holds memory that is short.
const patience = time.Second

// weigh returns what a write from that much memory counts for. A small one is
// bounded by the number of connections, and a huge one must still be possible.
func (b *backlog) weigh(size int) int {
	if size < min(maxPooledBytes, b.limit/2) {
		return 0
	}
	return min(size, b.limit/2)
}

func (b *backlog) add(c *connection, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !c.closed.Load() {
		b.change(c, bytes)
	}
}

// reserve is add for memory that is yet to be taken, and so can wait for room.
func (b *backlog) reserve(c *connection, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.bytes > b.limit && c.debt.bytes == 0 && !c.closed.Load() { // a debtor must be able to pay
		b.eased.Wait()
	}
	if !c.closed.Load() {
		b.change(c, bytes)
	}
}

// forgive drops the debt of a connection that is closed.
func (b *backlog) forgive(c *connection) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.change(c, -c.debt.bytes)
}

func (b *backlog) change(c *connection, bytes int) {
	d := &c.debt
	if bytes == 0 {
		return
	}
	if d.bytes == 0 || bytes < 0 {
		d.since = time.Now()
	}
	if d.bytes == 0 {
		d.slot, b.debtors = len(b.debtors), append(b.debtors, c)
	}
	if d.bytes += bytes; d.bytes == 0 {
		last := len(b.debtors) - 1
		b.debtors[d.slot], b.debtors[last].debt.slot = b.debtors[last], d.slot
		b.debtors[last], b.debtors = nil, b.debtors[:last]
	}
	b.bytes += bytes
	if bytes < 0 {
		b.eased.Broadcast()
	}
	if b.bytes > b.limit && !b.reviewing {
		b.reviewing = true
		time.AfterFunc(0, b.review)
	}
}

func (b *backlog) review() {
	b.mu.Lock()
	defer b.mu.Unlock()
	excess := b.bytes - b.limit
	if b.reviewing = excess > 0; !b.reviewing {
		return
	}
	for _, c := range b.debtors {
		if ws, ok := c.conn.(*socket.Conn); ok && ws.Taken() {
			c.debt.since = time.Now()
		}
	}
	for _, c := range slices.SortedFunc(slices.Values(b.debtors), func(x, y *connection) int { return x.debt.since.Compare(y.debt.since) }) {
		if excess <= 0 || time.Since(c.debt.since) < patience {
			break
		}
		excess -= c.debt.bytes
		c.server.engine.Pool.Go(c.close)
	}
	time.AfterFunc(patience/10, b.review)
}
