package engine

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/store"
)

// builtSignal is bumped when an index has been built. That commit makes the
// first snapshot in which the index is ready, and wakes the queries that needed it.
const builtSignal = "_built"

// retryBuild is the wait after a build has failed, as on a duplicate in a unique index.
const retryBuild = 10 * time.Second

func isBuilding(err error) bool {
	return err != nil && errors.Is(err, &eddytype.Error{Code: eddytype.CodeIndexBuilding})
}

// IndexBuild is the state of an index that is not ready yet.
type IndexBuild struct {
	Table, Index string
	// Rows are done, out of about Total.
	Rows, Total int
	// Err is what stopped the last try, if anything.
	Err error
}

// builds follows the indexes that are built while the database serves.
type builds struct {
	mu      sync.Mutex
	pending []IndexBuild
	// changed is closed and replaced when a build ends or fails.
	changed chan struct{}
	running sync.WaitGroup
}

// startBuilds builds, one after another, the indexes that first lacks.
func (e *Engine) startBuilds(first *store.Snapshot) {
	b := &e.builds
	b.changed = make(chan struct{})
	indexes := first.Unbuilt()
	slices.SortFunc(indexes, func(x, y *store.Index) int { return strings.Compare(x.Prefix, y.Prefix) })
	for _, index := range indexes {
		b.pending = append(b.pending, IndexBuild{Table: index.Table.Name, Index: index.Name})
	}
	b.running.Go(func() {
		for len(indexes) > 0 {
			if indexes = slices.DeleteFunc(indexes, e.build); len(indexes) > 0 {
				select {
				case <-time.After(retryBuild):
				case <-e.ctx.Done():
					return
				}
			}
		}
	})
}

func (e *Engine) build(index *store.Index) (done bool) {
	b := &e.builds
	update := func(change func(i int)) {
		b.mu.Lock()
		defer b.mu.Unlock()
		change(slices.IndexFunc(b.pending, func(p IndexBuild) bool { return p.Table == index.Table.Name && p.Index == index.Name }))
	}
	snapshot, _, err := e.Hub.Present()
	if err != nil {
		return false
	}
	total, err := snapshot.Count(index.Table, math.MaxInt)
	snapshot.Release()
	if err == nil {
		log := e.progress("building an index", "index", index.String(), "total", total)
		err = e.store.Build(e.ctx, index, func(rows int) {
			log(rows)
			update(func(i int) { b.pending[i].Rows, b.pending[i].Total = rows, total })
		})
	}
	built := err == nil
	if built {
		err = e.transact(e.ctx, func(c *Call) error { return c.BumpSignal(builtSignal, "") })
	}
	if e.ctx.Err() != nil {
		return false
	}
	update(func(i int) {
		if b.pending[i].Err = err; err == nil {
			b.pending = slices.Delete(b.pending, i, i+1)
			e.Logger.Info("the index is built", "index", index.String())
		} else {
			e.Logger.Error("building an index failed", "index", index.String(), "error", err)
		}
		close(b.changed)
		b.changed = make(chan struct{})
	})
	return built
}

// progress returns a function that logs a count of rows, at most every few seconds.
func (e *Engine) progress(message string, args ...any) func(rows int) {
	var last time.Time
	return func(rows int) {
		if time.Since(last) > 5*time.Second {
			last = time.Now()
			e.Logger.With(args...).Info(message, "rows", rows)
		}
	}
}

// IndexBuilds returns the indexes that are not ready yet.
func (e *Engine) IndexBuilds() []IndexBuild {
	e.builds.mu.Lock()
	defer e.builds.mu.Unlock()
	return slices.Clone(e.builds.pending)
}

// WaitForIndexes returns once every index is ready, or with the errors of those
// that cannot be built.
func (e *Engine) WaitForIndexes(ctx context.Context) error {
	b := &e.builds
	for {
		b.mu.Lock()
		changed := b.changed
		errs := make([]error, len(b.pending))
		for i, p := range b.pending {
			errs[i] = p.Err
		}
		b.mu.Unlock()
		if !slices.Contains(errs, nil) {
			return errors.Join(errs...)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-e.ctx.Done():
			return context.Cause(e.ctx)
		}
	}
}
