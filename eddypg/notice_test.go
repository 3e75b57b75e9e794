package eddypg

import (
	"reflect"
	"slices"
	"testing"

	"github.com/eddy/eddy/internal/replica"
	"github.com/eddy/eddy/internal/store"
)

func TestNoticeCarriesAnEntryOnlyToItsOwnDatabase(t *testing.T) {
	ours, after := newNotices([]byte("ours")), store.Position{TS: 1, Mark: -1 << 62}
	rows := []replica.Row{{Table: "a", ID: "x\x00", JSON: `{"_id":"<é>"}`, New: true}, {Table: "b", ID: "gone"}}
	e := &replica.Entry{Position: store.Position{TS: 7, Mark: 1<<62 + 1}, Rows: rows}
	text := ours.write(after, e, 30)
	if got, _ := ours.read(text); !reflect.DeepEqual(got, replica.Hint{TS: 7, After: after, Entry: e}) {
		t.Errorf("got %+v", got)
	}
	many := &replica.Entry{Position: e.Position, Rows: slices.Repeat(rows, 100)}
	for _, bare := range []string{newNotices([]byte("theirs")).write(after, e, 30), text[:len(text)-4], "7 ", ours.write(after, many, 30)} {
		if got, ok := ours.read(bare); !ok || got != (replica.Hint{TS: 7}) {
			t.Errorf("got %+v from %.40q, want only the timestamp", got, bare)
		}
	}
}
