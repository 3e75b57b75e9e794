package wire

import (
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

const (
	formatPatch result.Format = iota
	formatRowDiff
	formatConvex
	formatConvexPage
)

// Held is what the server knows of a client's copy of one query.
type Held struct {
	QueryID int64

	version *result.Version
	pin     string
	rowMap  bool
	// asked is set until an Add is answered; claim is the hash that it carried.
	asked bool
	claim string
}

// Ask notes an Add, which gets an answer whether or not the result changed.
func (h *Held) Ask(resultHash *string) {
	if h.asked, h.claim = true, ""; resultHash != nil {
		h.claim = strings.Clone(*resultHash)
	}
}

// Chain is one connection's run of Transitions and Pushes.
type Chain struct {
	Features
	Version Version
	count   int64
}

// Transition builds one step of a Chain. Its zero value is ready for Begin.
type Transition struct {
	chain *Chain
	// patches wait here, since alone they can go in a Push.
	patches []patched
	others  []byte // modifications, each led by a comma
	gaps    gaps   // those of others
}

type patched struct {
	queryID int64
	hash    uint64
	ops     []byte
}

// Begin empties t for the next step of chain.
func (t *Transition) Begin(chain *Chain) {
	t.chain, t.patches, t.others = chain, t.patches[:0], t.others[:0]
}

// Size returns how much memory t keeps for its next use.
func (t *Transition) Size() int { return cap(t.others) }

// Remove answers the removal of a query.
func (t *Transition) Remove(queryID int64) { t.close(t.open(typeRemoved, queryID)) }

// Update brings the client's copy to version next, in the fewest bytes that
// the client understands: none, if it would see no difference.
func (t *Transition) Update(h *Held, next *result.Version, pin string) {
	last, repinned := h.version, t.chain.Patches && pin != h.pin
	continues := !h.asked && last != nil && last.Err == nil
	before, _ := rowSetOf(last)
	after, diffable := rowSetOf(next)
	diffable = diffable && t.chain.RowDiffs && !t.chain.Patches
	switch {
	case next.Err != nil:
		if h.asked || last == nil || !SameFailure(last, next) {
			t.close(FailureOf(next.Err).appendMembers(t.open(typeFailed, h.QueryID)))
		}
		h.version, h.asked = next, false
		return
	case h.asked && h.holds(next):
		t.closeResult(appendString(t.open(typeUnchanged, h.QueryID), "hash", h.claim), pin, repinned)
		h.rowMap = h.claim != formatHash(next.Root.Hash())
	case continues && t.chain.Patches:
		p := patched{h.QueryID, next.Root.Hash(), next.Difference(last, formatPatch, makePatch)}
		if repinned {
			t.closeResult(t.openPatch(p), pin, true)
		} else if len(p.ops) > 0 {
			t.patches = append(t.patches, p)
		}
	case continues && diffable && h.rowMap && after.continues(before):
		if members := next.Difference(last, formatRowDiff, makeRowDiff); len(members) > 0 {
			t.close(t.gaps.appendShared(t.open(typeDiff, h.QueryID), members))
		}
	case continues && !h.rowMap && Equal(last, next):
	case diffable:
		dst := after.appendReset(t.open(typeDiff, h.QueryID), &t.gaps)
		t.close(appendString(dst, "hash", after.hash(formatHash(next.Root.Hash()))))
		h.rowMap = true
	default:
		dst := appendHash(value.AppendName(t.open(typeUpdated, h.QueryID), "hash"), next.Root.Hash())
		t.closeResult(t.gaps.appendNode(value.AppendName(dst, "value"), next.Root), pin, repinned || t.chain.Patches && pin != "")
		h.rowMap = false
	}
	h.version, h.pin, h.asked, h.claim = next, pin, false, ""
}

func rowSetOf(v *result.Version) (rowSet, bool) {
	if v == nil {
		return rowSet{}, false
	}
	return asRowSet(v.Root)
}

// holds reports whether the client's claim is the hash of next. If the query was
// live on this connection, what was last sent must agree: the client may have
// applied it after making its claim.
func (h *Held) holds(next *result.Version) bool {
	if h.claim == "" || h.version != nil && !Equal(h.version, next) {
		return false
	}
	hash := formatHash(next.Root.Hash())
	rows, ok := asRowSet(next.Root)
	return h.claim == hash || ok && len(h.claim) > len(hash) && h.claim == rows.hash(hash)
}

// Equal reports whether two versions hold equal values.
func Equal(a, b *result.Version) bool {
	return a.Err == nil && b.Err == nil &&
		(a == b || a.Root.Hash() == b.Root.Hash() && len(b.Difference(a, formatPatch, makePatch)) == 0)
}

// SameFailure reports whether two versions are failures that a client cannot tell apart.
func SameFailure(a, b *result.Version) bool {
	return a.Err != nil && b.Err != nil && FailureOf(a.Err) == FailureOf(b.Err)
}

// IsNews reports whether next tells anything new to a caller who saw last, or nothing
// yet if that is nil, and who is shown the text of every error.
func IsNews(last, next *result.Version) bool {
	return last == nil || !Equal(last, next) && (!SameFailure(last, next) || last.Err.Error() != next.Err.Error())
}

func (t *Transition) open(modificationType string, queryID int64) []byte {
	return appendInt(appendType(append(t.others, ','), modificationType), "queryId", queryID)
}

func (t *Transition) close(dst []byte) { t.others = append(dst, '}') } //nolint:gocritic // dst grew from others

func (t *Transition) closeResult(dst []byte, pin string, withPin bool) {
	if withPin {
		dst = appendString(dst, "pin", pin)
	}
	t.close(dst)
}

func (t *Transition) openPatch(p patched) []byte {
	dst := append(appendHash(value.AppendName(t.open(typePatched, p.queryID), "hash"), p.hash), `,"ops":[`...)
	return append(t.gaps.appendShared(dst, p.ops[min(1, len(p.ops)):]), ']')
}

// Finish adds the step to out as ending at end. It leaves out a step that says
// nothing, unless the client must learn of end.TS.
func (t *Transition) Finish(out *Frames, end Version, tellTS bool) {
	chain := t.chain
	onlyPatches := len(t.others) == 0 && end.QuerySet == chain.Version.QuerySet
	switch {
	case onlyPatches && len(t.patches) == 0 && !tellTS:
		return
	case onlyPatches && chain.Patches:
		out.end(t.appendPush(out.buf, end))
	default:
		out.end(t.appendTransition(out.buf, end))
	}
	chain.Version, chain.count = end, chain.count+1
	out.gaps, t.gaps = append(out.gaps, t.gaps...), nil
	clear(t.patches)
}

func (t *Transition) appendPush(dst []byte, end Version) []byte {
	dst = appendInt(appendInt(appendType(dst, TypePush), "n", t.chain.count), "dt", end.TS-t.chain.Version.TS)
	dst = append(dst, `,"q":[`...)
	for _, p := range t.patches {
		dst = strconv.AppendInt(append(value.Comma(dst), '['), p.queryID, 10)
		dst = append(t.gaps.appendShared(appendHash(append(dst, ','), p.hash), p.ops), ']')
	}
	return append(dst, "]}"...)
}

func (t *Transition) appendTransition(dst []byte, end Version) []byte {
	for _, p := range t.patches {
		t.close(t.openPatch(p))
	}
	dst = appendVersion(appendVersion(appendType(dst, TypeTransition), "startVersion", t.chain.Version), "endVersion", end)
	if t.chain.Patches {
		dst = appendInt(dst, "n", t.chain.count)
	}
	dst = append(append(dst, `,"modifications":[`...), t.others[min(1, len(t.others)):]...)
	return append(dst, "]}"...)
}

func appendVersion(dst []byte, name string, v Version) []byte {
	dst = append(value.AppendName(dst, name), '{')
	return append(appendInt(appendInt(dst, "querySet", v.QuerySet), "ts", v.TS), '}')
}

func appendHash(dst []byte, hash uint64) []byte {
	var raw [8]byte
	binary.LittleEndian.PutUint64(raw[:], hash)
	return append(base64.RawURLEncoding.AppendEncode(append(dst, '"'), raw[:]), '"')
}

func formatHash(hash uint64) string {
	quoted := appendHash(make([]byte, 0, 16), hash)
	return string(quoted[1 : len(quoted)-1])
}
