package commit

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
)

// A claim is a reservation that other nodes honour. A mutation that they keep
// upsetting claims what it last read, in an entry of the log. Their writers of that
// data then wait as for a local run with its ticket, and all others go on.
//
// Only progress rests on claims, never safety, so they may be late or lost.

const (
	// claimAfter is how often a quick mutation loses to other nodes before it claims.
	claimAfter = 4
	// Claims are renewed, so that those of a node that has died or frozen run out.
	claimRenewal, claimLife = time.Second, 3 * time.Second
	// The log carries a node's oldest maxClaims, and whole tables for one with over maxClaimedReads.
	maxClaims, maxClaimedReads = 4, 1024
)

// claimSet is all the claims of one node, as the log carries them. It replaces the last.
type claimSet struct {
	Node   int64   `json:"node"`
	Claims []claim `json:"claims"`
}

type claim struct {
	Ticket uint64        `json:"ticket"`
	Reads  []claimedRead `json:"reads"`
}

// claimedRead is a read in terms that hold on any node.
type claimedRead struct {
	Table string `json:"table"`
	Index string `json:"index"`
	Start []byte `json:"start"`
	End   []byte `json:"end"`
}

// claims is guarded by the committer's lock.
type claims struct {
	c    *Committer
	node int64
	// own holds the jobs that claim, oldest first.
	own []*job
	// edition counts the changes of own. The last entry offered carries offered,
	// or is without claims if that is 0, and the log has had told since toldAt.
	edition, offered, told int
	toldAt                 time.Time
	foreign                map[int64]*foreignClaims
}

type foreignClaims struct {
	holders []*Tx
	expiry  *time.Timer
}

// lost notes that another node has upset a run of j.
func (cs *claims) lost(j *job) {
	if j.losses++; j.losses < claimAfter && j.took <= turnTime {
		return
	}
	cs.drop(j)
	i, _ := slices.BinarySearchFunc(cs.own, j.ticket, func(other *job, ticket uint64) int { return cmp.Compare(other.ticket, ticket) })
	cs.own, j.claimed = slices.Insert(cs.own, i, j), true
	cs.changedAt(i)
}

func (cs *claims) drop(jobs ...*job) {
	for _, j := range jobs {
		if j.claimed {
			i := slices.Index(cs.own, j)
			cs.own, j.claimed = slices.Delete(cs.own, i, i+1), false
			cs.changedAt(i)
		}
	}
}

func (cs *claims) changedAt(i int) {
	if i < maxClaims {
		cs.edition++
		cs.c.arrived.Ring()
	}
}

func (cs *claims) due() bool {
	return cs.edition != cs.told || len(cs.own) > 0 && time.Since(cs.toldAt) > claimRenewal
}

// offer returns what the next entry should carry, if anything.
func (cs *claims) offer() []byte {
	if cs.offered = 0; !cs.due() {
		return nil
	}
	set := claimSet{Node: cs.node}
	for _, j := range cs.own[:min(len(cs.own), maxClaims)] {
		set.Claims = append(set.Claims, claim{j.ticket, portable(j.reads)})
	}
	cs.offered = cs.edition
	text, _ := json.Marshal(set) // it is numbers, names and bytes
	return text
}

// taken notes that the log has the last entry offered.
func (cs *claims) taken() {
	if cs.offered != 0 {
		cs.told, cs.toldAt = cs.offered, time.Now()
	}
}

// honour reserves what another node claims, in the place of what it claimed before.
func (cs *claims) honour(text []byte) {
	var set claimSet
	if json.Unmarshal(text, &set) != nil || cs.c.err != nil {
		return
	}
	// The old ones end last, so that no waiter slips through in between.
	defer cs.end(cs.foreign[set.Node])
	if delete(cs.foreign, set.Node); len(set.Claims) == 0 {
		return
	}
	held := new(foreignClaims)
	for _, claim := range set.Claims {
		holder := &Tx{c: cs.c, ticket: claim.Ticket, foreign: true}
		for _, claimed := range claim.Reads {
			if t := cs.c.Store.Table(claimed.Table); t != nil {
				holder.reserve(new(claimed.in(t)))
			}
		}
		held.holders = append(held.holders, holder)
	}
	cs.foreign[set.Node], held.expiry = held, time.AfterFunc(claimLife, func() {
		cs.c.mu.Lock()
		defer cs.c.mu.Unlock()
		if cs.foreign[set.Node] == held {
			delete(cs.foreign, set.Node)
			cs.end(held)
		}
	})
}

func portable(reads []*query.Read) (claimed []claimedRead) {
	for _, read := range reads {
		switch x := read.Index; {
		case len(reads) <= maxClaimedReads:
			start, end := strings.TrimPrefix(read.Start, x.Prefix), strings.TrimPrefix(read.End, x.Prefix)
			claimed = append(claimed, claimedRead{x.Table.Name, x.Identity, []byte(start), []byte(end)})
		case !slices.ContainsFunc(claimed, func(r claimedRead) bool { return r.Table == x.Table.Name }):
			claimed = append(claimed, claimedRead{Table: x.Table.Name})
		}
	}
	return claimed
}

// in returns the whole table for an index that t lacks.
func (r claimedRead) in(t *store.Table) query.Read {
	i := slices.IndexFunc(t.Indexes, func(x *store.Index) bool { return x.Identity == r.Index })
	if i < 0 {
		return query.WholeTable(t)
	}
	x := t.Indexes[i]
	return query.Read{Index: x, Interval: store.Interval{Start: x.Prefix + string(r.Start), End: x.Prefix + string(r.End)}}
}

func (cs *claims) end(held *foreignClaims) {
	if held != nil {
		held.expiry.Stop()
		for _, holder := range held.holders {
			cs.c.end(holder)
		}
	}
}

// forbid reports whether j writes what an older job on another node claims.
func (cs *claims) forbid(j *job) (claimed bool) {
	for _, change := range j.changes {
		cs.c.reserved.Match(change, func(w *query.Watch) {
			tx := w.Owner.(*Tx)
			claimed = claimed || tx.foreign && tx.precedes(j.ticket)
		})
	}
	return claimed
}

// close lets the jobs that wait for other nodes go on, to be refused.
func (cs *claims) close() {
	cs.c.mu.Lock()
	defer cs.c.mu.Unlock()
	for _, held := range cs.foreign {
		cs.end(held)
	}
	clear(cs.foreign)
}
