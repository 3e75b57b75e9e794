package rowfile

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/eddy/eddy/internal/value"
)

// fold reduces a name to what people keep when they retype it, so "First Name",
// "first_name" and "firstName" are one. A leading underscore stays: "id" is not "_id".
func fold(name string) string {
	name = norm.NFKC.String(strings.TrimSpace(name))
	folded := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	if strings.HasPrefix(name, "_") {
		return "_" + folded
	}
	return folded
}

// field returns the one field of a struct that name stands for, or nil.
func field(t *value.Type, name string) (found *value.Field) {
	written := value.WrittenName(name)
	if exact := t.Field(written); exact != nil {
		return exact
	}
	written = fold(written)
	for i := range t.Fields {
		if fold(t.Fields[i].Name) == written {
			if found != nil {
				return nil
			}
			found = &t.Fields[i]
		}
	}
	return found
}

// locate returns the path and the type of the column that a header names, or nil.
func locate(t *value.Type, header string) (value.Path, *value.Type) {
	if f := field(t.Deref(), header); f != nil {
		return value.Path{f.Name}, f.Type
	}
	if t.Deref().Form == value.FormMap {
		return value.Path{value.WrittenName(header)}, t.Deref().Elem
	}
	if first, rest, nested := strings.Cut(header, "."); nested {
		if f := field(t.Deref(), first); f != nil {
			if path, leaf := locate(f.Type, rest); path != nil {
				return append(value.Path{f.Name}, path...), leaf
			}
		}
	}
	return nil, nil
}

// rename applies --column to a name at the top of a row, and reports whether it did.
func (c *converter) rename(name string) (string, bool) {
	if len(c.renames) > 0 {
		if to, ok := c.renames[fold(name)]; ok {
			return to, true
		}
	}
	return name, false
}

func fieldNames(t *value.Type) string {
	var names []string
	for _, f := range t.Fields {
		if !strings.HasPrefix(f.Name, "_") {
			names = append(names, f.Name)
		}
	}
	return strings.Join(names, ", ")
}

func unknownName(t *value.Type, name string) error {
	return fmt.Errorf("%.60q is none of the fields (%s); name its field with --column %.70q, or pass --unknown drop or --unknown keep",
		name, fieldNames(t), name+"=FIELD")
}
