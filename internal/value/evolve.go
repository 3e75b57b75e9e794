package value

import (
	"reflect"
	"slices"
)

// Conform passes j through the type: it drops members that the type does not
// name, fills in those that j lacks, and fails on one of the wrong kind.
func (t *Type) Conform(j JSON, d Decoder) (JSON, error) {
	pointer := reflect.New(t.Go).Interface()
	if err := d.Decode(j, pointer); err != nil {
		return "", err
	}
	return Encode(pointer)
}

// Carry returns after with the members of stored that the type does not name,
// so that they outlive an update. Before is stored as Conform shows it.
func (t *Type) Carry(stored, before, after JSON) JSON {
	switch t = t.Deref(); {
	case after.Kind() == KindNull || stored.Kind() != after.Kind() || before.Kind() != after.Kind():
		return after
	case t.Form == FormStruct || t.Form == FormMap:
		return t.carryMembers(stored, before, after)
	case t.Form == FormSlice:
		return t.carryItems(stored, before, after)
	}
	return after
}

func (t *Type) carryMembers(stored, before, after JSON) JSON {
	old := map[string]Pair{}
	for _, pair := range PairMembers(stored, before) {
		old[pair.Name] = pair
	}
	out := []byte{'{'}
	for name, v := range after.Members() {
		member := t.Elem
		if t.Form == FormStruct {
			member = t.Field(name).Type
		}
		out = append(AppendName(out, name), member.Carry(old[name].Before, old[name].After, v)...)
	}
	for name, v := range stored.Members() {
		if t.Form == FormStruct && t.Field(name) == nil {
			out = append(AppendName(out, name), v...)
		}
	}
	return JSON(append(out, '}'))
}

// carryItems follows an unchanged item wherever it moved. A changed item is
// taken for the one in its place only if the array kept its length.
func (t *Type) carryItems(stored, before, after JSON) JSON {
	storedItems, beforeItems := slices.Collect(stored.Items()), slices.Collect(before.Items())
	afterItems := slices.Collect(after.Items())
	places := map[JSON][]int{}
	for i, item := range beforeItems {
		places[item] = append(places[item], i)
	}
	origins, taken := make([]int, len(afterItems)), make([]bool, len(beforeItems))
	for i, item := range afterItems {
		origins[i] = -1
		if free := places[item]; len(free) > 0 {
			origins[i], taken[free[0]], places[item] = free[0], true, free[1:]
		}
	}
	out := []byte{'['}
	for i, item := range afterItems {
		from := origins[i]
		if from < 0 && len(afterItems) == len(beforeItems) && !taken[i] {
			from = i
		}
		if from >= 0 {
			item = t.Elem.Carry(storedItems[from], beforeItems[from], item)
		}
		out = append(Comma(out), item...)
	}
	return JSON(append(out, ']'))
}
