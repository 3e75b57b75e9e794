package store

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// scratch names files in the data folder that Pebble takes for its own
// temporary ones, so that the next Open removes whatever a crash has left.
type scratch struct {
	dir   string
	paths []string
}

// firstScratch lies far above the numbers of Pebble's files.
const firstScratch = int64(1) << 50

func (s *scratch) newPath() string {
	path := filepath.Join(s.dir, fmt.Sprintf("temporary.%d.dbtmp", firstScratch+int64(len(s.paths))))
	s.paths = append(s.paths, path)
	return path
}

func (s *scratch) remove() {
	for _, path := range s.paths {
		_ = os.Remove(path) // most are gone already
	}
}

// An ingestion writes up to tableWriters tables at once, so that compressing one
// overlaps the fsync of another.
const ingestedTableBytes, tableWriters = 16 << 20, 3

// ingestion writes entries, in the order of their keys, to files that then join
// the store in one atomic step.
type ingestion struct {
	store   *Store
	scratch *scratch
	paths   []string
	// tables take turns: one fills while the others are written.
	tables [tableWriters + 1]pendingTable
}

type pendingTable struct {
	heldRun
	writing sync.WaitGroup
	err     error
}

func (in *ingestion) filling() *pendingTable { return &in.tables[len(in.paths)%len(in.tables)] }

func (in *ingestion) set(key, v []byte) error {
	if len(in.filling().text)+len(key)+len(v) > ingestedTableBytes {
		if err := in.flush(); err != nil {
			return err
		}
	}
	t := in.filling()
	if t.text == nil {
		t.text = make([]byte, 0, ingestedTableBytes)
	}
	start := len(t.text)
	t.text = append(append(t.text, key...), v...)
	t.records = append(t.records, heldRecord{start: uint32(start), split: uint32(start + len(key)), end: uint32(len(t.text))})
	return nil
}

// flush begins to write the table that was filling, and waits for the next to be free.
func (in *ingestion) flush() error {
	if t := in.filling(); len(t.records) > 0 {
		path := in.scratch.newPath()
		in.paths = append(in.paths, path)
		t.writing.Go(func() {
			t.err = cmp.Or(t.err, in.writeTable(path, t.heldRun))
			t.text, t.records = t.text[:0], t.records[:0]
		})
	}
	in.filling().writing.Wait()
	return in.filling().err
}

// writeTable also syncs the file.
func (in *ingestion) writeTable(path string, run heldRun) error {
	file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), in.writerOptions())
	for _, r := range run.records {
		if err == nil {
			err = table.Set(run.text[r.start:r.split], run.text[r.split:r.end])
		}
	}
	return cmp.Or(err, table.Close())
}

func (in *ingestion) writerOptions() sstable.WriterOptions {
	options := new(pebble.Options)
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.EnsureDefaults()
	return options.MakeWriterOptions(0, in.store.db.TableFormat())
}

// finish makes the entries part of the store, unless gathering them failed with err.
func (in *ingestion) finish(ctx context.Context, err error) error {
	if err == nil {
		err = in.flush()
	}
	for i := range in.tables {
		in.tables[i].writing.Wait()
		err = cmp.Or(err, in.tables[i].err)
	}
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return err
	}
	return in.store.run(func() error { return in.store.db.Ingest(context.WithoutCancel(ctx), in.paths) })
}
