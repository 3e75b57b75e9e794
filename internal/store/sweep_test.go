package store

import (
	"testing"
	"testing/synctest"
)

func TestScansOverDeletedRowsGetThemSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 5000
		x := openNumbers(t)
		x.commit(n+1, true)
		x.commit(n, false)
		total := 0
		for i := range 1000 {
			rows, steps := x.scan(State{Snapshot: x.snapshot}, x.between(0, n+1), i%2 == 0)
			if total += steps; len(rows) != 1 {
				t.Fatalf("scan %d found %v", i, rows)
			}
			synctest.Wait()
		}
		if total > 100*n {
			t.Errorf("the scans took %d steps", total)
		}
	})
}
