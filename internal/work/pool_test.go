package work

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestBlockedTasksHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool Pool
		defer pool.Close()
		release := make(chan struct{})
		var quick atomic.Int32
		for range 100 {
			pool.Go(func() { <-release })
			pool.Go(func() { quick.Add(1) })
		}
		synctest.Wait()
		if got := quick.Load(); got != 100 {
			t.Errorf("%d quick tasks ran, want 100", got)
		}
		close(release)
	})
}

func TestSpareWorkersEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool Pool
		var all sync.WaitGroup
		all.Add(50)
		for range 50 {
			pool.Go(func() {
				all.Done()
				all.Wait()
			})
		}
		time.Sleep(3 * trimInterval)
		pool.mu.Lock()
		defer pool.mu.Unlock()
		if len(pool.idle) != 0 {
			t.Errorf("%d workers are left", len(pool.idle))
		}
	})
}
