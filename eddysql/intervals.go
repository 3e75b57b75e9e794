package eddysql

import (
	"errors"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// intervals returns the parts of the index that hold every row that can pass the
// terms, in the order in which to read them. They are exact if they obey every
// equality. Foreign says that an argument may be a column of an attached file.
func (a *access) intervals(args []sqlite3.Value, foreign bool) (intervals []store.Interval, exact bool, err error) {
	prefixes, span := []string{a.index.Prefix}, store.Under("")
	exact = true
	for i, t := range a.terms {
		if !slices.Contains(equalities, t.op) {
			span = t.narrow(span, args[i], foreign)
			continue
		}
		var keys []string
		if keys, exact, err = t.keys(args[i]); err != nil || !exact {
			break
		}
		longer := make([]string, 0, len(prefixes)*len(keys))
		for _, prefix := range prefixes {
			for _, key := range keys {
				longer = append(longer, prefix+key)
			}
		}
		prefixes = longer
	}
	intervals = make([]store.Interval, len(prefixes))
	for i, prefix := range prefixes {
		intervals[i] = store.Interval{Start: prefix + span.Start, End: prefix + span.End}
	}
	if a.desc {
		slices.Reverse(intervals)
	}
	return intervals, exact, err
}

// endOfList is SQLITE_DONE, which the driver does not name.
const endOfList = sqlite3.ErrorCode(101)

// keys returns the sorted keys that pass an equality, or false if they are not known.
func (t term) keys(arg sqlite3.Value) (keys []string, ok bool, err error) {
	if t.op == sqlite3.INDEX_CONSTRAINT_ISNULL {
		return []string{value.NullKey}, true, nil
	}
	add := func(v sqlite3.Value) bool {
		key, ok := t.key(v)
		if key != value.NullKey || t.op == sqlite3.INDEX_CONSTRAINT_IS { // nothing equals NULL
			keys = append(keys, key)
		}
		return ok
	}
	if !t.list {
		ok = add(arg)
		return keys, ok, nil
	}
	v, err := arg.InFirst()
	for ; err == nil; v, err = arg.InNext() {
		if !add(v) {
			return nil, false, nil
		}
	}
	if !errors.Is(err, endOfList) {
		return nil, false, err
	}
	slices.Sort(keys)
	return slices.Compact(keys), true, nil
}

// narrow returns the part of span that can pass a bound, which NULL never does.
func (t term) narrow(span store.Interval, arg sqlite3.Value, foreign bool) store.Interval {
	span.Start = max(span.Start, value.NullKey+value.KeyEnd)
	key, ok := t.key(arg)
	switch {
	case !ok:
	case key == value.NullKey:
		span.End = ""
	case t.op == sqlite3.INDEX_CONSTRAINT_GT:
		span.Start = max(span.Start, key+value.KeyEnd)
	case t.op == sqlite3.INDEX_CONSTRAINT_GE:
		span.Start = max(span.Start, key)
	case foreign && t.class == classText && !arg.FromBind() && key < aboveNumerals:
		// A file's numeric column can hold text. Beside it, SQLite takes our text
		// '9' for a number, which is below all text.
		span.End = min(span.End, aboveNumerals)
	case t.op == sqlite3.INDEX_CONSTRAINT_LT:
		span.End = min(span.End, key)
	default:
		span.End = min(span.End, key+value.KeyEnd)
	}
	return span
}

// aboveNumerals is above the key of any text that SQLite can read as a number.
var aboveNumerals = value.Key(`":"`)
