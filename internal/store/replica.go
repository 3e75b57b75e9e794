package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/eddy/eddy/internal/value"
)

// A replica is a store that copies a log kept elsewhere. It differs from any other
// only in having a mark, which says where in that log it stands.
var markKey = []byte(indexPrefix(0) + "mark")

// Position names one entry of a log, and so the state after it.
type Position struct {
	TS int64
	// Mark is random, so that logs which have parted never agree on a position.
	// Zero says that the rows are no state of the log, and have to be loaded.
	Mark int64
}

func appendInt(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

var errHalfLoaded = errors.New("the data folder has not finished loading from Postgres; serve it with --postgres until it is healthy")

// Standing is what a folder says of its place in a log.
type Standing struct {
	Replica bool
	Mark    int64
	// Diverged says that the log was found to lack that place.
	Diverged bool
}

func readStanding(r pebble.Reader) (Standing, error) {
	text, err := get(r, markKey)
	if len(text) < 8 {
		return Standing{}, err
	}
	return Standing{true, int64(binary.BigEndian.Uint64([]byte(text))), len(text) > 8}, nil
}

// Diverge notes that the log lacks the replica's mark. The next Follow takes that back.
func (s *Store) Diverge(mark int64) error {
	return s.run(func() error { return s.db.Set(markKey, append(appendInt(mark), '!'), pebble.Sync) })
}

// checkWhole fails for a replica whose rows are no state of its log.
func checkWhole(r pebble.Reader) error {
	standing, err := readStanding(r)
	if standing.Replica && standing.Mark == 0 {
		return errHalfLoaded
	}
	return err
}

// checkOwner makes sure that a stored database is opened as what it is.
func (s *Store) checkOwner(opts Options) (err error) {
	s.standing, err = readStanding(s.db)
	switch replica := s.standing.Replica; {
	case err != nil:
		return err
	case replica && opts.Secret == nil:
		return fmt.Errorf("%s is one node's copy of a database in Postgres; give it that with --postgres, or take the database out with move --from", opts.Dir)
	case !replica && opts.Secret != nil:
		return fmt.Errorf("%s holds a database of its own; put it into Postgres with move --to, or give this node an empty folder", opts.Dir)
	case replica && !bytes.Equal(opts.Secret, s.catalog.Secret):
		return fmt.Errorf("%s is a copy of another database than the one in Postgres; check the URL, or give this node an empty folder", opts.Dir)
	}
	return nil
}

// Standing returns that of the folder as Open found it.
func (s *Store) Standing() Standing { return s.standing }

// Follow is Apply for changes that the log holds already. So it does not wait for
// the disk: after a crash, the replica stands at an earlier position.
func (s *Store) Follow(changes []*Change, to Position) (*Snapshot, error) {
	return s.apply(changes, to.TS, appendInt(to.Mark), pebble.NoSync)
}

// Stored returns the row with all its members, whichever type wrote them.
func (r Row) Stored() value.JSON {
	if r.stored != "" {
		return r.stored
	}
	return r.JSON
}

// ChangeTo returns the change from before to what another node stored, which may
// be missing. It fails if that does not fit today's type.
func (t *Table) ChangeTo(before Row, stored value.JSON) (*Change, error) {
	if stored == "" {
		return t.NewChange(before, ""), nil
	}
	after, err := t.conform(stored)
	if err != nil {
		return nil, err
	}
	c := t.NewChange(Row{JSON: before.JSON}, after.JSON)
	c.Before, c.After = before, after
	return c, nil
}

// TableNames returns those of all the stored tables, declared or not.
func (s *Store) TableNames() (names []string, err error) {
	err = s.run(func() error {
		names = slices.Sorted(maps.Keys(s.catalog.Tables))
		return nil
	})
	return names, err
}

// AnyTable is Table for a name that only other nodes may declare. Such a table has
// no type, and keeps no index but that by id. The rest are built once it is declared.
func (s *Store) AnyTable(name string) (t *Table, err error) {
	if t := s.Table(name); t != nil {
		return t, nil
	}
	err = s.run(func() error {
		if t = s.undeclared[name]; t != nil {
			return nil
		}
		entry, batch := s.catalog.Tables[name], s.db.NewBatch()
		if entry == nil {
			s.catalog.LastIndex++
			entry = &catalogTable{Number: value.TableNumber(name), Indexes: map[string]catalogIndex{IndexByID: {Number: s.catalog.LastIndex}}}
		}
		for indexName, index := range entry.Indexes {
			if indexName != IndexByID {
				index.drop(batch)
				delete(entry.Indexes, indexName)
			}
		}
		t, entry.Fingerprint = entry.untyped(name), 0
		s.catalog.Tables[name], s.undeclared[name] = entry, t
		return s.saveCatalog(batch, pebble.NoSync)
	})
	return t, err
}

func (entry *catalogTable) untyped(name string) *Table {
	t := &Table{Name: name, Number: entry.Number}
	t.Indexes = []*Index{{IndexDef: byID, Table: t, Prefix: indexPrefix(entry.Indexes[IndexByID].Number)}}
	return t
}

// Contents is all that a database holds, as a log would have it.
type Contents struct {
	Secret []byte
	TS     int64
	// Rows visits each stored row, until visit fails.
	Rows func(visit func(table string, row Row) error) error
}

// MakeReplica has copyOut make a log of a database that is not open, and then
// makes the folder a replica that stands at the mark which it returns.
func MakeReplica(ctx context.Context, dir string, copyOut func(Contents) (mark int64, err error)) error {
	return withDatabase(dir, func(s *Store) error {
		ts, err := s.readCatalog()
		if err = errors.Join(err, checkWhole(s.db)); err != nil {
			return err
		}
		snapshot := s.snapshot(ts)
		defer snapshot.Release()
		mark, err := copyOut(Contents{s.catalog.Secret, ts, func(visit func(string, Row) error) error {
			for _, name := range slices.Sorted(maps.Keys(s.catalog.Tables)) {
				err := snapshot.entries(ctx, s.catalog.Tables[name].untyped(name).ByID(), func(_, encoded string) error {
					return visit(name, Row{JSON: value.JSON(withoutFingerprint(encoded))})
				})
				if err != nil {
					return err
				}
			}
			return nil
		}})
		if err != nil {
			return err
		}
		return s.run(func() error { return s.db.Set(markKey, appendInt(mark), pebble.Sync) })
	})
}

// Detach makes a folder that is not open a database of its own, if it is a replica.
func Detach(dir string) error {
	return withDatabase(dir, func(s *Store) error {
		if err := checkWhole(s.db); err != nil {
			return err
		}
		return s.run(func() error { return s.db.Delete(markKey, pebble.Sync) })
	})
}
