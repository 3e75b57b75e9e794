package store

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/eddy/eddy/internal/value"
)

func TestLookupsAgreeWithTheirSnapshots(t *testing.T) {
	s, table := loadedStore(t)
	random := rand.New(rand.NewPCG(1, 2))
	var snapshots []*Snapshot
	var lookup Lookup
	defer func() {
		if err := lookup.Close(); err != nil {
			t.Error(err)
		}
		for _, snapshot := range snapshots {
			snapshot.Release()
		}
	}()
	rows := map[int]Row{}
	for step := range 60 {
		id, after := random.IntN(4), value.JSON("")
		if !rows[id].Exists() || random.IntN(4) > 0 {
			after = value.JSON(fmt.Sprintf(`{"_id":"%d","_creationTime":1,"name":"%d"}`, id, step))
		}
		change := table.NewChange(rows[id], after)
		snapshot, err := s.Apply([]*Change{change}, int64(step/3)) // writes may share a timestamp
		if err != nil {
			t.Fatal(err)
		}
		rows[id], snapshots = change.After, append(snapshots, snapshot)
		for range 40 {
			state := State{Snapshot: snapshots[max(0, step-random.IntN(8))]}
			key := table.RowKey(fmt.Sprint(random.IntN(4)))
			want, _ := state.Get(table, key)
			if got, err := lookup.Get(state, table, key); got != want || err != nil {
				t.Fatalf("step %d: got %v and error %v, want %v", step, got, err, want)
			}
		}
	}
}

func TestTheRowCacheIsUsedAndBounded(t *testing.T) {
	var c rowCache
	row, reads := Row{JSON: value.JSON(strings.Repeat("1", 4000))}, 0
	read := func() (Row, error) { reads++; return row, nil }
	for range 3 {
		_, _ = c.get("key", 0, read)
	}
	if reads != 1 {
		t.Errorf("one row was read %d times", reads)
	}
	for i := range 10_000 {
		_, _ = c.get(fmt.Sprint(i), 0, read)
	}
	var held int64
	for i := range c.slots {
		held += c.slots[i].Load().size()
	}
	if held != c.bytes.Load() || held > rowCacheBytes || held < rowCacheBytes/2 {
		t.Errorf("it holds %d bytes, and counts %d", held, c.bytes.Load())
	}
}
