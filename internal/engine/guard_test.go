package engine_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/engine"
	"github.com/eddy/eddy/internal/wire"
)

// openTight opens the office with room to read about ten memos from kilobyte.
func (o *office) openTight(t *testing.T) {
	db, err := o.app.Open(eddy.Options{InMemory: true, Limits: eddy.Limits{ReadBytes: 12_000}})
	if err != nil {
		t.Fatal(err)
	}
	o.db = db
	t.Cleanup(func() { o.close(t) })
}

var kilobyte = strings.Repeat("x", 1000)

func TestCascadeThatCannotBeReadDeletesNothing(t *testing.T) {
	o := newOffice()
	o.memos.Index("by_parent", "parent")
	eddy.ToOne(o.memos, o.memos, eddy.Join{From: "parent", OnDelete: eddy.Cascade})
	count := eddy.Query(o.app, "count", func(*eddy.Reader, eddy.None) (eddy.View[int], error) { return o.memos.All().Count(), nil })
	o.openTight(t)
	parent := put(t, o, o.memos, memo{})
	for range 20 {
		put(t, o, o.memos, memo{Text: kilobyte, Parent: parent})
	}
	wantCode(t, o.try(t, o.db, func(tx *eddy.Writer) error { return o.memos.Delete(tx, parent) }), eddytype.CodeLimit)
	if got := eddytest.Call(t, o.db, count, eddy.None{}).Value(); got != 21 {
		t.Errorf("%d rows are left, want all 21", got)
	}
}

func TestOneClientsResultsAreBoundedTogether(t *testing.T) {
	o := newOffice()
	o.openTight(t)
	for range 9 {
		put(t, o, o.memos, memo{Text: kilobyte})
	}
	e, caller := engine.Of(o.db)
	woken := make(chan struct{}, 100)
	watcher := e.NewWatcher(func() { woken <- struct{}{} })
	for range 3 {
		watcher.Add(e.Request("list", "", caller), nil)
	}
	var errs []error
	for len(errs) < 3 {
		<-woken
		batch, _, _ := watcher.Next(nil)
		for _, update := range batch.Updates {
			errs = append(errs, update.Version.Err)
		}
	}
	if err := errors.Join(errs[:2]...); err != nil {
		t.Error(err)
	}
	wantCode(t, errs[2], eddytype.CodeLimit)
}

type explosive struct{}

func (explosive) MarshalText() ([]byte, error) { panic("boom") }
func (*explosive) UnmarshalText([]byte) error  { return nil }

func TestFaultyErrorsAreInternal(t *testing.T) {
	o := newOffice()
	o.db = eddytest.Open(t, o.app)
	for _, faulty := range []*eddy.Error{nil, {Code: "OURS", Data: explosive{}}} {
		err := o.try(t, o.db, func(*eddy.Writer) error { return faulty })
		if got := wire.FailureOf(err); err == nil || got.Code != eddytype.CodeInternal {
			t.Errorf("got %+v", got)
		}
	}
}
