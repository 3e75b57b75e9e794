package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// ballastBytes counts as live heap, but is never touched and so takes no memory.
// Rows live outside the heap, which leaves it so small that a busy server would
// spend a sixth of its time on collections.
const ballastBytes = 16 << 20

// tendHeap makes collections rarer under load, and gives memory back to the system
// once a burst is over. The runtime would keep up to twice the live heap for minutes.
func tendHeap(ctx context.Context) {
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	const idleBytes, worthwhileBytes = 256 << 10, 16 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	last, atRelease := uint64(0), uint64(ballastBytes)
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
