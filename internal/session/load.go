package session

import (
	"sync/atomic"

	"github.com/eddy/eddy/eddytype"
)

// Load counts the bytes that clients have sent and the server has not finished with,
// over all connections. Goroutines may share it.
type Load struct {
	// Limit does not change once it is in use.
	Limit int
	bytes atomic.Int64
}

// FreeBytes is what each connection may have under way whatever the load.
const FreeBytes = 32 << 10

// Add counts bytes, or if negative no longer does.
func (l *Load) Add(bytes int) { l.bytes.Add(int64(bytes)) }

// Bytes returns the count.
func (l *Load) Bytes() int { return int(l.bytes.Load()) }

// Over reports that no large message can be taken.
func (l *Load) Over() bool { return l.Bytes() > l.Limit }

// Refusal returns the error of a message that comes while the load is Over.
func (l *Load) Refusal() error {
	return eddytype.Errorf(eddytype.CodeOverloaded,
		"the server holds %d bytes of unanswered messages; try again shortly, or raise Limits.PendingBytes", l.Limit)
}

// high reports that those who have something under way must wait for it. The
// other half of the limit is then left for those who have not.
func (l *Load) high() bool { return l.Bytes() > l.Limit/2 }
