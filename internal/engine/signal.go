package engine

import (
	"context"
	"strconv"

	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// signal is a row that exists only to be written and depended on. Its keys never
// move, so it is written without being read, and bumps do not conflict.
type signal struct {
	systemDoc
	Bumped int64 `json:"bumped"`
}

func signalID(name, key string) string { return name + ":" + strconv.QuoteToASCII(key) }

func (e *Engine) signalChange(name, key string) *store.Change {
	encoded, _ := value.Encode(signal{systemDoc{ID: signalID(name, key)}, e.committer.Now()}) // it is ASCII and a time
	return e.system.signals.NewChange(store.Row{}, encoded)
}

// WatchSignal makes the result depend on one key of a signal.
func (c *Call) WatchSignal(name, key string) {
	signals := c.engine.system.signals
	c.Depend(query.Read{Index: signals.ByID(), Interval: store.Under(signals.RowKey(signalID(name, key)))})
}

// BumpSignal wakes the watchers of one key of a signal, when the mutation commits.
func (c *Call) BumpSignal(name, key string) error {
	if c.reader.Context.Err() != nil {
		return context.Cause(c.reader.Context)
	}
	if err := c.charge(name, value.JSON(key)); err != nil {
		return err
	}
	c.tx.Write(c.engine.signalChange(name, key))
	return nil
}

// Touch wakes the watchers of one key of a signal on this node, with no commit.
func (e *Engine) Touch(name, key string) { e.Hub.Touch(e.signalChange(name, key)) }

// Depend adds to what the result depends on.
func (c *Call) Depend(read query.Read) {
	if c.reader.Context.Err() == nil {
		c.source.Open(&read)
	}
}

// Unrecorded runs fn without making a query depend on what fn reads. A
// mutation's reads always count, since its commit rests on them.
func (c *Call) Unrecorded(fn func() error) error {
	if c.recorder != nil {
		defer func(source query.Source) { c.reader.Source = source }(c.reader.Source)
		c.reader.Source = &query.Recorder{State: c.recorder.State}
	}
	return fn()
}

// Volatile says that the result rests on data outside the snapshots. No new
// subscriber is then answered from an earlier run.
func (c *Call) Volatile() { c.volatile = true }

// volatileSignal is the signal that each new subscriber of a volatile query
// touches, keyed by the query's arguments.
func (f *function) volatileSignal() string { return "_volatile:" + f.Name }
