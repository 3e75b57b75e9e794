package store

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/klauspost/compress/zstd"
)

// A backup is backupHeader, and then every key of one snapshot as records, in a
// Zstandard frame with a checksum. So it needs no schema, and owes nothing to
// the layout of Pebble's files.
const backupHeader = "eddy backup 1\n"

// Backup writes all that the snapshot holds, as a database of its own. Whatever
// it wrote before an error lacks its end, and cannot be restored.
func (s *Snapshot) Backup(ctx context.Context, w io.Writer) error {
	if err := checkWhole(s.pebble); err != nil {
		return err
	}
	if _, err := io.WriteString(w, backupHeader); err != nil {
		return err
	}
	// One goroutine compresses, which leaves the other cores to a running server.
	frame, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	it, err := s.pebble.NewIter(nil)
	if err != nil {
		return err
	}
	records := bufio.NewWriterSize(frame, 64<<10)
	for it.First(); it.Valid() && err == nil; it.Next() {
		var v []byte
		if v, err = it.ValueAndErr(); err == nil && !bytes.Equal(it.Key(), markKey) {
			err = errors.Join(writeRecord(records, it.Key(), v), context.Cause(ctx))
		}
	}
	if err := errors.Join(err, it.Close()); err != nil {
		return err
	}
	if err := endRecords(records); err != nil {
		return err
	}
	return frame.Close()
}

// VerifyBackup reads a backup to its end, and fails unless it is whole.
func VerifyBackup(ctx context.Context, r io.Reader) error {
	return readBackup(ctx, r, func(_, _ []byte) error { return nil })
}

func readBackup(ctx context.Context, r io.Reader, each func(key, v []byte) error) error {
	damaged := func(cause error) error { return fmt.Errorf("the backup is cut short or damaged: %w", cause) }
	header, err := io.ReadAll(io.LimitReader(r, int64(len(backupHeader))))
	if err != nil {
		return err
	}
	if string(header) != backupHeader {
		return errors.New("this is not a backup that this version of Eddy reads; for rows in JSON or CSV, use import")
	}
	frame, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(16<<20)) // Backup uses 4 MiB
	if err != nil {
		return err
	}
	defer frame.Close()
	records := newRecordReader(frame)
	var last []byte
	for records.next() {
		if string(records.key) <= string(last) {
			return damaged(errors.New("its keys are out of order"))
		}
		last = append(last[:0], records.key...)
		if err := errors.Join(each(records.key, records.value), context.Cause(ctx)); err != nil {
			return err
		}
	}
	if records.err != nil {
		return damaged(records.err)
	}
	// The checksum comes last.
	if extra, err := io.Copy(io.Discard, records.r); err != nil {
		return damaged(err)
	} else if extra > 0 {
		return damaged(errors.New("it goes on past its end"))
	}
	return nil
}

// Restore makes dir the database in a backup. It refuses a folder that holds one
// already. After a failure or a crash, dir holds none.
func Restore(ctx context.Context, dir string, r io.Reader) error {
	return withFolder(dir, func(s *Store, found bool) error {
		if found {
			return fmt.Errorf("%s holds a database already; restore to a new folder, or move that one away first", dir)
		}
		in := ingestion{store: s, scratch: &scratch{dir: dir}}
		defer in.scratch.remove()
		return in.finish(ctx, readBackup(ctx, r, in.set))
	})
}

// BackupFolder writes a backup of a database that is not open.
func BackupFolder(ctx context.Context, dir string, w io.Writer) error {
	return withDatabase(dir, func(s *Store) error {
		snapshot := s.snapshot(0)
		defer snapshot.Release()
		return snapshot.Backup(ctx, w)
	})
}

// Checkpoint makes the new folder to a database of its own, copied from one that is
// not open. On one file system the two share their large files, which never change.
func Checkpoint(dir, to string) error {
	if err := withDatabase(dir, func(s *Store) error { return s.run(func() error { return s.db.Checkpoint(to) }) }); err != nil {
		return err
	}
	return Detach(to)
}

// ErrInUse says that another database has the folder open.
var ErrInUse = errors.New("the data folder is in use")

// CheckFree returns ErrInUse if a database has the folder open.
func CheckFree(dir string) error {
	lock, err := pebble.LockDirectory(dir, vfs.Default)
	if err == nil {
		return lock.Close()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// The lock file could not even be opened.
	if _, ok := errors.AsType[*os.PathError](err); ok {
		return err
	}
	return fmt.Errorf("%w: %s", ErrInUse, dir)
}

// withDatabase is withFolder for a database that must exist. It creates nothing.
func withDatabase(dir string, use func(*Store) error) error {
	missing := fmt.Errorf("there is no database in %s; name its folder with --data", dir)
	switch peeked, err := pebble.Peek(dir, vfs.Default); {
	case errors.Is(err, fs.ErrNotExist) || err == nil && !peeked.Exists:
		return missing
	case err != nil:
		return err
	}
	return withFolder(dir, func(s *Store, found bool) error {
		if !found {
			return missing
		}
		return use(s)
	})
}

// withFolder opens dir as it is, with no tables, and tells use whether it has a catalog.
func withFolder(dir string, use func(s *Store, found bool) error) error {
	if err := CheckFree(dir); err != nil {
		return err
	}
	s := &Store{jobs: make(chan func() error), results: make(chan error, 1)}
	s.failed, s.fail = context.WithCancelCause(context.Background())
	go s.writer()
	if err := s.run(func() error { return s.openPebble(Options{Dir: dir, Logger: slog.Default()}) }); err != nil {
		close(s.jobs)
		return err
	}
	text, err := get(s.db, catalogKey)
	if err == nil {
		err = use(s, text != "")
	}
	return errors.Join(err, s.Close(context.Background()))
}
