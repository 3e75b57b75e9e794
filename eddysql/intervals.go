package eddysql

import (
	"errors"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// appendIntervals appends the parts of the index that hold every row that can pass
// the terms, in the order in which to read them. They are exact if they obey every
// equality. Foreign says that an argument may be a column of an attached file.
func (a *access) appendIntervals(dst []store.Interval, args []sqlite3.Value, foreign bool) (_ []store.Interval, exact bool, err error) {
	// A prefix is fixed, with one of the keys of the list put in at listAt.
	fixed, list, listAt := append(make([]byte, 0, 128), a.index.Prefix...), []string{""}, 0
	span := store.Interval{End: value.KeyEnd}
	exact = true
	for i := 0; i < len(a.terms) && exact; i++ {
		switch t, end := a.terms[i], len(fixed); {
		case !t.isEquality():
			span = t.narrow(span, args[i], foreign)
		case t.list:
			var keys []string
			if keys, exact, err = t.listKeys(args[i]); exact {
				list, listAt = keys, end
			}
		case t.op == sqlite3.INDEX_CONSTRAINT_ISNULL:
			fixed = append(fixed, value.NullKey...)
		default:
			fixed, exact = t.appendKey(fixed, args[i])
			if t.op == sqlite3.INDEX_CONSTRAINT_EQ && string(fixed[end:]) == value.NullKey { // nothing equals NULL
				return dst, true, nil
			}
		}
	}
	for _, key := range list {
		end := string(append(append(append(append(make([]byte, 0, 128), fixed[:listAt]...), key...), fixed[listAt:]...), span.End...))
		prefix := end[:len(end)-len(span.End)]
		dst = append(dst, store.Interval{Start: prefix + span.Start, End: end})
	}
	if a.desc {
		slices.Reverse(dst[len(dst)-len(list):])
	}
	return dst, exact, err
}

// endOfList is SQLITE_DONE, which the driver does not name.
const endOfList = sqlite3.ErrorCode(101)

// listKeys returns the sorted keys of the values of an IN, or false if one has none.
func (t term) listKeys(arg sqlite3.Value) (keys []string, ok bool, err error) {
	v, err := arg.InFirst()
	for ; err == nil; v, err = arg.InNext() {
		key, ok := t.key(v)
		if !ok {
			return nil, false, nil
		}
		if key != value.NullKey {
			keys = append(keys, key)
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
