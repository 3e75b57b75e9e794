package eddysql

import (
	"errors"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// noKeyError says that an equality on a column met an operand that has no key.
type noKeyError struct{ column *column }

func (noKeyError) Error() string { return "an operand has no key" }

// appendEqual appends the key of the column's values that equal v.
func (c *column) appendEqual(dst []byte, v sqlite3.Value) ([]byte, error) {
	dst, ok := c.appendKey(dst, v)
	if !ok {
		return nil, noKeyError{c}
	}
	return dst, nil
}

// appendIntervals appends the parts of the index that hold every row that can pass
// the terms, in the order in which to read them. Foreign says that an argument may
// be a column of an attached file.
func (a *access) appendIntervals(dst []store.Interval, args []sqlite3.Value, foreign bool) (_ []store.Interval, err error) {
	// A prefix is fixed, with one of the keys of the list put in at listAt.
	fixed, list, listAt := append(make([]byte, 0, 128), a.index.Prefix...), []string{""}, 0
	span := store.Interval{End: value.KeyEnd}
	for i, t := range a.terms {
		switch end := len(fixed); {
		case !t.isEquality():
			span = t.narrow(span, args[i], foreign)
		case t.list:
			if list, err = t.listKeys(args[i]); err != nil {
				return nil, err
			}
			listAt = end
		case t.op == sqlite3.INDEX_CONSTRAINT_ISNULL:
			fixed = append(fixed, value.NullKey...)
		default:
			if fixed, err = t.appendEqual(fixed, args[i]); err != nil {
				return nil, err
			}
			if t.op == sqlite3.INDEX_CONSTRAINT_EQ && string(fixed[end:]) == value.NullKey { // nothing equals NULL
				return dst, nil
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
	return dst, nil
}

// endOfList is SQLITE_DONE, which the driver does not name.
const endOfList = sqlite3.ErrorCode(101)

// listKeys returns the sorted keys of the values of an IN.
func (t term) listKeys(arg sqlite3.Value) (keys []string, err error) {
	v, err := arg.InFirst()
	for ; err == nil; v, err = arg.InNext() {
		key, ok := t.key(v)
		if !ok {
			return nil, noKeyError{t.column}
		}
		if key != value.NullKey {
			keys = append(keys, key)
		}
	}
	if !errors.Is(err, endOfList) {
		return nil, err
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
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
