package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// A record is a key and a value, led by their two lengths. Backups and the
// sorter's runs are sequences of records, ended by one with no key.

// maxRecordBytes is far above any row.
const maxRecordBytes = 1 << 30

func appendLengths(dst []byte, key, v int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(key)), uint64(v))
}

// writeRecord relies on w keeping its first error.
func writeRecord(w *bufio.Writer, key, v []byte) error {
	_, _ = w.Write(appendLengths(w.AvailableBuffer(), len(key), len(v)))
	_, _ = w.Write(key)
	_, err := w.Write(v)
	return err
}

// endRecords ends the sequence, and flushes it.
func endRecords(w *bufio.Writer) error {
	_ = writeRecord(w, nil, nil)
	return w.Flush()
}

type recordReader struct {
	r *bufio.Reader
	// key and value are valid until the next call of next.
	key, value []byte
	err        error
}

func newRecordReader(r io.Reader) *recordReader {
	return &recordReader{r: bufio.NewReaderSize(r, 64<<10)}
}

// next returns false at the end, or on an error.
func (r *recordReader) next() bool {
	keyBytes, valueBytes := r.length(), r.length()
	// Memory grows with what is there, not with what a damaged length claims.
	both := r.key[:0]
	for r.err == nil && len(both) < keyBytes+valueBytes {
		read, more := len(both), min(keyBytes+valueBytes-len(both), max(len(both), 1<<20))
		both = slices.Grow(both, more)[:read+more]
		_, r.err = io.ReadFull(r.r, both[read:])
	}
	if r.err == nil {
		r.key, r.value = both[:keyBytes], both[keyBytes:]
	}
	if errors.Is(r.err, io.EOF) {
		r.err = io.ErrUnexpectedEOF
	}
	return r.err == nil && keyBytes > 0
}

func (r *recordReader) length() int {
	var n uint64
	if r.err == nil {
		n, r.err = binary.ReadUvarint(r.r)
	}
	if n > maxRecordBytes {
		r.err = errors.New("a record has an impossible length")
	}
	return int(n)
}
