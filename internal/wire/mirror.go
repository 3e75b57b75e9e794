package wire

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

// Mirror is the client's end of a Chain: its queries, with a copy of each result.
// Its zero value has no queries. It is for one goroutine at a time.
type Mirror struct {
	// Version is where the last step that was applied ended.
	Version Version

	queries map[int64]*Copy
	count   int64
	// sent counts the messages that raise the server's querySet. While
	// Version.QuerySet is below resync, steps lead from a state that we lack.
	sent, resync int64
}

// Copy is one query's latest answer.
type Copy struct {
	// Root is nil until the first value arrives. A failure leaves it as it is.
	Root result.Node
	Err  error

	add  Add
	rows rowMap
}

// Get returns the copy of a query, or nil if it is not subscribed.
func (m *Mirror) Get(queryID int64) *Copy { return m.queries[queryID] }

// Modify notes a change to the set of queries, which the caller then sends.
func (m *Mirror) Modify(change QuerySetChange) QuerySetChange {
	if m.queries == nil {
		m.queries = map[int64]*Copy{}
	}
	for _, add := range change.Add {
		m.queries[add.QueryID] = &Copy{add: add}
	}
	for _, id := range change.Remove {
		delete(m.queries, id)
	}
	m.sent++
	return change
}

// Resync returns the change that asks for every query again. Until it is
// answered, Apply passes over all steps.
func (m *Mirror) Resync() QuerySetChange {
	var change QuerySetChange
	for _, id := range slices.Sorted(maps.Keys(m.queries)) {
		change.Add = append(change.Add, m.queries[id].add)
	}
	m.sent++
	m.resync = m.sent
	return change
}

// Reconnect starts a new chain, and returns its first change as Resync does.
func (m *Mirror) Reconnect() QuerySetChange {
	m.Version, m.count, m.sent = Version{}, 0, 0
	return m.Resync()
}

var errGap = errors.New("a message is missing")

// Apply takes a Transition or a Push and returns the queries that it answered
// or changed. On an error it shows none of the step, and the caller must Resync.
func (m *Mirror) Apply(message *ServerMessage) (changed []int64, err error) {
	end, modifications := message.End, message.Modifications
	continues := message.Start == m.Version && (message.N == 0 || message.N == m.count)
	if message.Type == TypePush {
		end, continues = Version{m.Version.QuerySet, m.Version.TS + message.Elapsed}, message.N == m.count
		if modifications, err = pushed(message.Patches); err != nil {
			return nil, err
		}
	}
	if resyncing := m.Version.QuerySet < m.resync; resyncing && end.QuerySet < m.resync {
		return nil, nil
	} else if !resyncing && !continues {
		return nil, errGap
	}

	next := make([]Copy, 0, len(modifications))
	for _, modification := range modifications {
		current := m.queries[modification.QueryID]
		if current == nil || modification.Type == typeRemoved {
			continue
		}
		modified, err := current.modified(modification)
		if err != nil {
			current.add.ResultHash = nil
			return nil, fmt.Errorf("query %d: %w", modification.QueryID, err)
		}
		next, changed = append(next, modified), append(changed, modification.QueryID)
	}
	for i, id := range changed {
		*m.queries[id] = next[i]
	}
	m.Version, m.count = end, message.N+1
	return changed, nil
}

func pushed(patches [][]value.JSON) ([]Modification, error) {
	modifications := make([]Modification, len(patches))
	for i, patch := range patches {
		if len(patch) < 2 {
			return nil, errBadPatch
		}
		id, _ := patch[0].Float()
		hash, _ := patch[1].Text()
		modifications[i] = Modification{Type: typePatched, QueryID: int64(id), Hash: hash, Ops: patch[2:]}
	}
	return modifications, nil
}

var errChecksum = errors.New("the copy does not match the server's checksum")

func (c Copy) modified(m Modification) (_ Copy, err error) {
	switch m.Type {
	case typeFailed:
		c.Err = m.Err()
		return c, nil
	case typeUnchanged:
		if c.Root == nil {
			return c, errChecksum
		}
	case typeUpdated:
		c.Root, c.rows = result.NewText(m.Value.OrNull()), rowMap{}
	case typePatched:
		if c.Root, err = applyPatch(c.Root, m.Ops); err != nil {
			return c, err
		}
		if c.Root == nil || formatHash(c.Root.Hash()) != m.Hash {
			return c, errChecksum
		}
	case typeDiff:
		if c.rows = c.rows.apply(m.Reset, m.Changes); c.rows.reset == "" || c.rows.checksum() != m.Checksum {
			return c, errChecksum
		}
		c.Root = c.rows.render()
	default:
		return c, nil
	}
	if c.Err, c.add.ResultHash = nil, nil; m.Hash != "" {
		c.add.ResultHash = &m.Hash
	}
	if m.Pin != nil {
		c.add.Pin = m.Pin
	}
	return c, nil
}
