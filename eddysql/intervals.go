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
	// A prefix is head, one of the keys of the list, and tail.
	head, list, tail := a.index.Prefix, []string{""}, ""
	span, listed := store.Interval{End: value.KeyEnd}, false
	exact = true
	for i := 0; i < len(a.terms) && exact; i++ {
		switch t := a.terms[i]; {
		case !slices.Contains(equalities, t.op):
			span = t.narrow(span, args[i], foreign)
		case t.list:
			var keys []string
			if keys, exact, err = t.listKeys(args[i]); exact {
				list, listed = keys, true
			}
		default:
			key := value.NullKey
			if t.op != sqlite3.INDEX_CONSTRAINT_ISNULL {
				key, exact = t.key(args[i])
			}
			switch {
			case !exact:
			case key == value.NullKey && t.op == sqlite3.INDEX_CONSTRAINT_EQ: // nothing equals NULL
				return dst, true, nil
			case listed:
				tail += key
			default:
				head += key
			}
		}
	}
	for _, key := range list {
		prefix := head + key + tail
		dst = append(dst, store.Interval{Start: prefix + span.Start, End: prefix + span.End})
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
