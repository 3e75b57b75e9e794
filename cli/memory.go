package cli

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// releaseWhenIdle gives memory back to the system once a burst of work is over.
// The runtime would keep up to twice the live heap for minutes.
func releaseWhenIdle(ctx context.Context) {
	const idleBytes, worthwhileBytes = 256 << 10, 16 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var last, atRelease uint64
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-last < idleBytes && now-atRelease > worthwhileBytes {
			debug.FreeOSMemory()
			atRelease = now
		}
		last = now
	}
}
