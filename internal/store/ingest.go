package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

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

const ingestedTableBytes = 32 << 20

// ingestion writes entries, in the order of their keys, to files that then join
// the store in one atomic step.
type ingestion struct {
	store   *Store
	scratch *scratch
	paths   []string
	table   *sstable.Writer
	written int
}

func (in *ingestion) set(key, v []byte) error {
	if in.written > ingestedTableBytes {
		if err := in.closeTable(); err != nil {
			return err
		}
	}
	if in.table == nil {
		path := in.scratch.newPath()
		file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		in.paths = append(in.paths, path)
		in.table = sstable.NewWriter(objstorageprovider.NewFileWritable(file), in.writerOptions())
	}
	in.written += len(key) + len(v)
	return in.table.Set(key, v)
}

func (in *ingestion) writerOptions() sstable.WriterOptions {
	options := new(pebble.Options)
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.EnsureDefaults()
	return options.MakeWriterOptions(0, in.store.db.TableFormat())
}

// closeTable also syncs it.
func (in *ingestion) closeTable() error {
	table := in.table
	if in.table, in.written = nil, 0; table == nil {
		return nil
	}
	return table.Close()
}

// finish makes the entries part of the store, unless writing them failed with err.
func (in *ingestion) finish(ctx context.Context, err error) error {
	if closeErr := in.closeTable(); err != nil || closeErr != nil {
		return errors.Join(err, closeErr)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return in.store.run(func() error { return in.store.db.Ingest(context.WithoutCancel(ctx), in.paths) })
}
