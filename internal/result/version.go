package result

import (
	"sync"
	"sync/atomic"
)

// Version is a result as it stood over some span of time: a value or a failure.
// Subscribers who share a result hold the same *Version.
type Version struct {
	Root Node
	Err  error

	// id names the version in its successors' differences. A pointer would
	// chain every version to all that came before it.
	id uint64
	// differences is nil until one is asked for.
	differences atomic.Pointer[differences]
}

type differences struct {
	sync.Mutex
	kept []difference
}

type difference struct {
	from    uint64
	format  Format
	encoded []byte
}

// Format tells apart the encodings of one difference.
type Format uint8

// keptDifferences is enough for those in step and a few who lag.
const keptDifferences = 4

var lastID atomic.Uint64

// NewVersion returns a version that holds root.
func NewVersion(root Node) *Version { return &Version{Root: root, id: lastID.Add(1)} }

// Failed returns a version that holds err.
func Failed(err error) *Version { return &Version{Err: err, id: lastID.Add(1)} }

// Difference returns the encoded change from an earlier version. It calls
// encode once, however many subscribers ask. Nobody may modify the bytes.
func (v *Version) Difference(from *Version, format Format, encode func(before, after Node) []byte) []byte {
	if v.differences.Load() == nil {
		v.differences.CompareAndSwap(nil, new(differences))
	}
	all := v.differences.Load()
	all.Lock()
	defer all.Unlock()
	for _, d := range all.kept {
		if d.from == from.id && d.format == format {
			return d.encoded
		}
	}
	encoded := encode(from.Root, v.Root)
	all.kept = append(all.kept[:min(len(all.kept), keptDifferences-1)], difference{from.id, format, encoded})
	return encoded
}
