package client

import "time"

// NewEager is New with next to no pause between attempts.
func NewEager(dial Dialer, opts Options) *Client {
	return start(dial, opts, func(int) time.Duration { return time.Millisecond })
}

var (
	WebSocket = webSocket
	SyncURL   = syncURL
	Backoff   = backoff
	ErrBehind = errBehind
)
