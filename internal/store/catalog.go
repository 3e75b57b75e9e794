package store

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/zeebo/xxh3"

	"github.com/eddy/eddy/internal/value"
)

// formatVersion is the layout of keys, rows and catalog that this code writes.
const formatVersion = 1

// Every key begins with four bytes that number its index. Number 0 is the store's own.
var (
	catalogKey   = []byte(indexPrefix(0) + "catalog")
	timestampKey = []byte(indexPrefix(0) + "timestamp")
)

func indexPrefix(number uint32) string { return string(binary.BigEndian.AppendUint32(nil, number)) }

// catalog ties names to stored identities, so the order of declarations never
// matters. A table that is no longer declared stays in it, with its rows.
type catalog struct {
	Format    int                      `json:"format"`
	Secret    []byte                   `json:"secret"`
	LastIndex uint32                   `json:"lastIndex"`
	Tables    map[string]*catalogTable `json:"tables"`
}

type catalogTable struct {
	Number uint32 `json:"number"`
	// Fingerprint is that of the last type that all rows were found to fit.
	Fingerprint uint64                  `json:"fingerprint,string"`
	Indexes     map[string]catalogIndex `json:"indexes"`
}

type catalogIndex struct {
	Number uint32 `json:"number"`
	// Signature covers all that decides the index's keys.
	Signature string `json:"signature"`
	// Building is set until the index is whole.
	Building *buildProgress `json:"building,omitempty"`
}

// loadCatalog binds the declared tables and returns the last commit's timestamp.
// The new catalog is written last, so a failure or a crash changes nothing.
func (s *Store) loadCatalog(opts Options) (ts int64, err error) {
	if ts, err = s.readCatalog(); err != nil {
		return 0, err
	}
	before, _ := json.Marshal(s.catalog) // it was JSON
	fresh := s.catalog.Format == 0
	if fresh {
		ts = s.newCatalog(opts.Secret)
	} else if err := s.checkOwner(opts); err != nil {
		return 0, err
	}
	// Entries under numbers that were never taken are from a build that did not finish.
	if err := s.dropUnfinished(); err != nil {
		return 0, err
	}
	base := s.snapshot(ts)
	defer base.Release()
	batch := s.db.NewBatch()
	s.tables, s.undeclared, s.unbuilt = map[string]*Table{}, map[string]*Table{}, map[*Index]bool{}
	for _, name := range opts.Drop {
		if entry := s.catalog.Tables[name]; entry != nil {
			for _, index := range entry.Indexes {
				index.drop(batch)
			}
			delete(s.catalog.Tables, name)
		}
	}
	for i := 0; err == nil && i < len(opts.Tables); i++ {
		s.tables[opts.Tables[i].Name], err = s.bind(opts.Tables[i], base, batch)
	}
	if err == nil && opts.Check != nil {
		err = opts.Check(s.Table)
	}
	if err != nil {
		return 0, errors.Join(err, batch.Close())
	}
	if _ = batch.Set(timestampKey, appendInt(ts), nil); fresh && opts.Secret != nil {
		_ = batch.Set(markKey, appendInt(0), nil)
	}
	after, _ := json.Marshal(s.catalog) // saveCatalog will tell
	s.redeclared = !bytes.Equal(before, after)
	return ts, s.saveCatalog(batch, pebble.Sync)
}

// newCatalog returns the timestamp of an empty database. A replica's comes from its log.
func (s *Store) newCatalog(secret []byte) (ts int64) {
	if secret == nil {
		secret, ts = NewSecret(), time.Now().UnixMicro()
	}
	s.catalog = catalog{Format: formatVersion, Secret: secret, Tables: map[string]*catalogTable{}}
	return ts
}

// NewSecret returns that of a new database.
func NewSecret() []byte {
	secret := make([]byte, 32)
	rand.Read(secret)
	return secret
}

// saveCatalog commits batch with the catalog in it.
func (s *Store) saveCatalog(batch *pebble.Batch, opts *pebble.WriteOptions) error {
	text, err := json.Marshal(s.catalog)
	if err != nil {
		return errors.Join(err, batch.Close())
	}
	_ = batch.Set(catalogKey, text, nil)
	return commit(batch, opts)
}

func (x catalogIndex) drop(batch *pebble.Batch) {
	_ = batch.DeleteRange([]byte(indexPrefix(x.Number)), []byte(indexPrefix(x.Number+1)), nil)
}

// readCatalog leaves the catalog zero if there is none.
func (s *Store) readCatalog() (ts int64, err error) {
	text, err := get(s.db, catalogKey)
	if text == "" {
		return 0, err
	}
	if err := json.Unmarshal([]byte(text), &s.catalog); err != nil {
		return 0, fmt.Errorf("reading the catalog: %w", err)
	}
	if s.catalog.Format != formatVersion {
		return 0, fmt.Errorf("the data has format %d, and this version of Eddy reads format %d; upgrade Eddy", s.catalog.Format, formatVersion)
	}
	stamp, err := get(s.db, timestampKey)
	if len(stamp) != 8 {
		return 0, errors.Join(errors.New("the data has no timestamp"), err)
	}
	return int64(binary.BigEndian.Uint64([]byte(stamp))), nil
}

func (s *Store) dropUnfinished() error {
	start, end := []byte(indexPrefix(s.catalog.LastIndex+1)), []byte(indexPrefix(math.MaxUint32))
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: start, UpperBound: end})
	if err != nil {
		return err
	}
	found := it.First()
	if err := it.Close(); err != nil || !found {
		return err
	}
	return s.db.DeleteRange(start, end, pebble.NoSync)
}

// bind gives a declared table its identity, checks its rows against a changed
// type and sees to its new indexes. The dropping of old ones goes into batch.
func (s *Store) bind(def TableDef, base *Snapshot, batch *pebble.Batch) (*Table, error) {
	entry := s.catalog.Tables[def.Name]
	if entry == nil {
		entry = &catalogTable{Number: value.TableNumber(def.Name)}
		for name, other := range s.catalog.Tables {
			if other.Number == entry.Number {
				return nil, fmt.Errorf("the new table %q would have the same number in its ids as %q; give it another name", def.Name, name)
			}
		}
		s.catalog.Tables[def.Name] = entry
	}
	t := &Table{Name: def.Name, Number: entry.Number, Type: def.Type, fingerprint: xxh3.HashString(def.Type.Signature()) | 1}
	old := entry.Indexes
	entry.Indexes = map[string]catalogIndex{}
	var added []*Index
	for slot, def := range slices.Concat([]IndexDef{byID, {Name: IndexByCreation}}, def.Indexes) {
		index := &Index{IndexDef: def, Table: t, Slot: slot}
		stored, found := old[def.Name]
		signature := index.signature()
		index.Identity = t.Name + " " + signature
		if !found || !index.IsByID() && stored.Signature != signature {
			s.catalog.LastIndex++
			stored, added = catalogIndex{Number: s.catalog.LastIndex, Signature: signature}, append(added, index)
		} else if stored.Building != nil {
			s.unbuilt[index] = true
		}
		index.Prefix, entry.Indexes[def.Name] = indexPrefix(stored.Number), stored
		t.Indexes = append(t.Indexes, index)
	}
	for name, stored := range old {
		if entry.Indexes[name].Number != stored.Number {
			stored.drop(batch)
		}
	}
	if entry.Fingerprint != t.fingerprint {
		if err := checkRows(t, base); err != nil {
			return nil, err
		}
		entry.Fingerprint = t.fingerprint
	}
	return t, s.addIndexes(entry, added, base)
}

func (s *Store) addIndexes(entry *catalogTable, added []*Index, base *Snapshot) error {
	if len(added) == 0 {
		return nil
	}
	rows, err := base.Count(added[0].Table, SmallTable+1)
	for _, index := range added {
		switch {
		case err != nil || rows == 0:
		case rows <= SmallTable:
			err = s.buildNow(index)
		default:
			stored := entry.Indexes[index.Name]
			stored.Building = new(buildProgress)
			entry.Indexes[index.Name], s.unbuilt[index] = stored, true
		}
	}
	return err
}

func (x *Index) signature() string {
	signature := fmt.Sprintf("unique=%t", x.Unique)
	for _, column := range x.Columns {
		signature += fmt.Sprintf(" %q:%s", column, x.Table.Type.ColumnSignature(column))
	}
	return signature
}
