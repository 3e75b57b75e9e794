// Package store keeps rows, index entries and the catalog in Pebble.
//
// Readers see only snapshots that were taken after their writes were on disk.
// After a failed write the store refuses all others, and
// goes on serving the snapshots that it has.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options say where and what to store.
type Options struct {
	Dir string
	// FS is the file system that holds Dir. Nil means the real one.
	FS     vfs.FS
	Tables []TableDef
	// Drop names tables to delete.
	Drop []string
	// Secret, if set, makes the store a replica of the database that has that secret.
	Secret []byte
	// Check, if set, may refuse the tables before the catalog is changed.
	Check func(table func(name string) *Table) error
	// CacheBytes bounds the memory for recently read blocks.
	CacheBytes int64
	Logger     *slog.Logger
}

// Store is an open data folder.
type Store struct {
	db      *pebble.DB
	lock    *pebble.Lock
	catalog catalog
	tables  map[string]*Table
	unbuilt map[*Index]bool
	rows    rowCache
	// undeclared holds what AnyTable has made.
	undeclared map[string]*Table
	redeclared bool
	standing   Standing

	// Whatever may block inside a failed Pebble runs on the writer goroutine.
	turn    sync.Mutex
	jobs    chan func() error
	results chan error

	failed  context.Context
	fail    context.CancelCauseFunc
	rowText []byte
	sweeper sweeper

	mu        sync.Mutex
	snapshots int                // not yet released
	released  []*pebble.Snapshot // to be closed by the writer
	idle      chan struct{}      // set by Close; closed when no snapshot is left
}

// Open opens or creates the folder and brings its indexes in line with the
// declared tables. It returns the first snapshot, which the caller releases.
func Open(opts Options) (_ *Store, _ *Snapshot, err error) {
	s := &Store{jobs: make(chan func() error), results: make(chan error, 1)}
	s.failed, s.fail = context.WithCancelCause(context.Background())
	go s.writer()
	var first *Snapshot
	err = s.run(func() (err error) {
		if err := s.openPebble(opts); err != nil {
			return err
		}
		ts, err := s.loadCatalog(opts)
		if err != nil {
			return errors.Join(err, s.closePebble())
		}
		first = s.snapshot(ts)
		return nil
	})
	if err != nil {
		close(s.jobs)
		return nil, nil, err
	}
	return s, first, nil
}

const memTableBytes = 16 << 20

func (s *Store) openPebble(opts Options) (err error) {
	if opts.FS == nil {
		opts.FS = vfs.Default
	}
	if err := createDir(opts.FS, opts.Dir); err != nil {
		return fmt.Errorf("creating the data folder: %w", err)
	}
	if s.lock, err = pebble.LockDirectory(opts.Dir, opts.FS); err != nil {
		return fmt.Errorf("cannot lock the data folder %s; is another database using it? %w", opts.Dir, err)
	}
	options := &pebble.Options{
		FS:                 &failStop{opts.FS, opts.Dir, logger{opts.Logger, s.fail}},
		Lock:               s.lock,
		Logger:             logger{opts.Logger, s.fail},
		FormatMajorVersion: pebble.FormatValueSeparation,
		CacheSize:          opts.CacheBytes + 2*memTableBytes, // Pebble takes its memtables out of the cache
		MemTableSize:       memTableBytes,
		// Ids are random, so every flush overlaps all earlier ones. Compacting
		// less often rewrites them fewer times.
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 48,
		LBaseMaxBytes:         256 << 20,
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	if s.db, err = pebble.Open(opts.Dir, options); err != nil {
		return errors.Join(fmt.Errorf("opening the data folder %s: %w", opts.Dir, err), s.lock.Close())
	}
	return nil
}

// createDir makes dir and any folders above it, durably. Pebble would, but only
// after the lock inside dir is needed.
func createDir(fs vfs.FS, dir string) error {
	parent := fs.PathDir(dir)
	if _, err := fs.Stat(dir); err == nil || parent == dir {
		return nil
	}
	if err := errors.Join(createDir(fs, parent), fs.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	return syncDir(fs, parent)
}

func (s *Store) closePebble() error {
	s.closeReleased(0)
	return errors.Join(s.db.Close(), s.lock.Close())
}

// Table returns the declared table with that name, or nil.
func (s *Store) Table(name string) *Table { return s.tables[name] }

// Secret returns random bytes that were made with the database and stay in it.
func (s *Store) Secret() []byte { return s.catalog.Secret }

// Redeclared reports whether Open met other declarations than the folder had last.
func (s *Store) Redeclared() bool { return s.redeclared }

// Err returns why the store takes no more writes, or nil.
func (s *Store) Err() error { return context.Cause(s.failed) }

// Apply writes the changes durably and atomically, and returns the snapshot
// that holds them, which the caller releases. Each row may come once.
func (s *Store) Apply(changes []*Change, ts int64) (*Snapshot, error) {
	return s.apply(changes, ts, nil, pebble.Sync)
}

func (s *Store) apply(changes []*Change, ts int64, mark []byte, opts *pebble.WriteOptions) (*Snapshot, error) {
	var snapshot *Snapshot
	err := s.run(func() error {
		s.closeReleased(snapshotsPerClose)
		s.rows.forget(changes)
		batch := s.db.NewBatch()
		for _, c := range changes {
			s.addChange(batch, c)
		}
		if _ = batch.Set(timestampKey, appendInt(ts), nil); mark != nil {
			_ = batch.Set(markKey, mark, nil)
		}
		if err := commit(batch, opts); err != nil {
			s.fail(err)
			return err
		}
		snapshot = s.snapshot(ts)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return snapshot, nil
}

// addChange ignores the batch's errors, which only an indexed batch can have.
func (s *Store) addChange(batch *pebble.Batch, c *Change) {
	s.rowText = c.Table.appendRow(s.rowText[:0], c.After)
	for slot, index := range c.Table.Indexes {
		if c.leaves(slot) {
			_ = batch.Delete([]byte(c.OldKeys[slot]), nil)
		}
		if c.NewKeys != nil {
			set(batch, c.NewKeys[slot], entry(index, s.rowText, c.Key()))
		}
	}
}

func set(batch *pebble.Batch, key string, v []byte) {
	op := batch.SetDeferred(len(key), len(v))
	copy(op.Key, key)
	copy(op.Value, v)
	_ = op.Finish()
}

func commit(batch *pebble.Batch, opts *pebble.WriteOptions) error {
	return errors.Join(batch.Commit(opts), batch.Close())
}

// run has the writer do job, and gives up on it if Pebble fails meanwhile.
func (s *Store) run(job func() error) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	s.jobs <- job
	select {
	case err := <-s.results:
		return err
	case <-s.failed.Done():
		return s.Err()
	}
}

func (s *Store) writer() {
	defer s.failOnPanic()
	for job := range s.jobs {
		s.results <- job()
	}
}

// failOnPanic is for deferring. Pebble panics when it cannot close or replace its log.
func (s *Store) failOnPanic() {
	if problem := recover(); problem != nil {
		s.fail(fmt.Errorf("storage failed: %v", problem))
	}
}

// Close waits for every snapshot to be released, and closes the folder. A store
// that failed keeps its folder locked until the process ends, since Pebble
// cannot be stopped safely then.
func (s *Store) Close(ctx context.Context) error {
	defer close(s.jobs)
	s.mu.Lock()
	s.idle = make(chan struct{})
	busy := s.snapshots > 0
	s.mu.Unlock()
	if busy {
		select {
		case <-s.idle:
		case <-s.failed.Done():
		case <-ctx.Done():
			return errors.New("the data folder stays open, since a function that reads it is still running")
		}
	}
	s.stopSweep()
	return s.run(s.closePebble)
}

// logger takes Pebble's log, and its fatal errors.
type logger struct {
	log  *slog.Logger
	fail context.CancelCauseFunc
}

func (l logger) Infof(format string, args ...any) {
	l.log.Debug("storage", "detail", fmt.Sprintf(format, args...))
}

func (l logger) Errorf(format string, args ...any) {
	l.log.Error("storage", "detail", fmt.Sprintf(format, args...))
}

// Fatalf never returns: Pebble would carry on as if a failed fsync had worked.
func (l logger) Fatalf(format string, args ...any) {
	err := fmt.Errorf("storage failed: "+format, args...)
	l.log.Error("no more writes are taken; mend the cause and restart", "error", err)
	l.fail(err)
	select {}
}
