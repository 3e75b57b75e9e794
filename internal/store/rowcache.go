package store

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// rowCache holds rows that were lately looked up by id, for every snapshot in
// which they are the same. Its zero value is empty, and goroutines may share it.
//
// A row that was read in one snapshot is the same in another if nothing has
// written it since the earlier of the two. Keys share their record of that by
// hash, which can only make a row look newer than it is.
type rowCache struct {
	// version counts the calls of forget, and a snapshot has the count at its making.
	// Timestamps would not do, since several writes may share one. Only the store's
	// writer uses it.
	version int64
	// written holds the version of the last write to any key with that hash. It is
	// set before there is a snapshot with that write.
	written [4096]atomic.Int64

	allocate sync.Once
	slots    []atomic.Pointer[cachedRow]
	bytes    atomic.Int64
	// hand goes round the slots, and empties them while there are too many bytes.
	hand atomic.Uint64
}

const (
	rowCacheSlots = 1 << 15
	rowCacheBytes = 8 << 20
	maxCachedRow  = rowCacheBytes >> 9
)

type cachedRow struct {
	key string
	row Row
	// version is that of the snapshot in which it was read.
	version int64
}

func (r *cachedRow) size() int64 {
	if r == nil {
		return 0
	}
	return int64(100 + len(r.key) + len(r.row.JSON) + len(r.row.stored))
}

// forget notes the changes that are about to be committed.
func (c *rowCache) forget(changes []*Change) {
	c.version++
	for _, change := range changes {
		c.written[xxh3.HashString(change.Key())%uint64(len(c.written))].Store(c.version)
	}
}

// get returns the row under key in a snapshot of that version, and calls read unless it knows.
func (c *rowCache) get(key string, version int64, read func() (Row, error)) (Row, error) {
	c.allocate.Do(func() { c.slots = make([]atomic.Pointer[cachedRow], rowCacheSlots) })
	hash := xxh3.HashString(key)
	slot := &c.slots[hash%rowCacheSlots]
	known := slot.Load() // first, so that written covers every write that it has seen
	written := c.written[hash%uint64(len(c.written))].Load()
	if known != nil && known.key == key && written <= min(known.version, version) {
		return known.row, nil
	}
	row, err := read()
	if err == nil && row.Exists() && written <= version && len(row.JSON)+len(row.stored) <= maxCachedRow {
		c.put(slot, &cachedRow{strings.Clone(key), row, version}) // the key may be borrowed
	}
	return row, err
}

func (c *rowCache) put(slot *atomic.Pointer[cachedRow], added *cachedRow) {
	for bytes := c.bytes.Add(added.size() - slot.Swap(added).size()); bytes > rowCacheBytes; {
		bytes = c.bytes.Add(-c.slots[c.hand.Add(1)%rowCacheSlots].Swap(nil).size())
	}
}
