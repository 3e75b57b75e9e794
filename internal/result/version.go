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
	id          uint64
	mu          sync.Mutex
	differences []difference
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
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, d := range v.differences {
		if d.from == from.id && d.format == format {
			return d.encoded
		}
	}
	if len(v.differences) == keptDifferences {
		v.differences = v.differences[:keptDifferences-1]
	}
	encoded := encode(from.Root, v.Root)
	v.differences = append(v.differences, difference{from.id, format, encoded})
	return encoded
}
