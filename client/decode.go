package client

import (
	"reflect"
	"slices"

	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

// decoder turns the versions of one result into Go values. It decodes only what
// changed, into a value of its own, and hands out copies of that.
type decoder[R any] struct {
	// root is what kept was decoded from, or nil.
	root result.Node
	kept R
}

func (d *decoder[R]) decode(root result.Node) (R, error) {
	t, err := value.TypeOf(reflect.TypeFor[R]())
	if err != nil || t.Opaque() || refresh(t, reflect.ValueOf(&d.kept).Elem(), d.root, root) != nil {
		*d = decoder[R]{}
		return value.Decode[R](result.JSON(root)) // whose error has the whole path
	}
	d.root = root
	current := d.kept
	t.Unshare(reflect.ValueOf(&current).Elem())
	return current, nil
}

// refresh brings v from the value of before, which may be nil, to that of after.
func refresh(t *value.Type, v reflect.Value, before, after result.Node) error {
	if result.Same(before, after) {
		return nil
	}
	// Only a patch makes an Array or an Object. Anything else came whole.
	switch after := after.(type) {
	case *result.Array:
		if before := result.AsArray(before); before != nil && t.Form == value.FormSlice && v.Kind() == reflect.Slice {
			return refreshItems(t, v, before.Items, after.Items)
		}
	case *result.Object:
		if t.Form == value.FormPointer && !v.IsNil() {
			return refresh(t.Elem, v.Elem(), before, after)
		}
		if before := result.AsObject(before); before != nil && t.Form == value.FormStruct && slices.Equal(before.Names, after.Names) {
			for i, name := range after.Names {
				if f := t.Field(name); f != nil {
					if err := refresh(f.Type, f.In(v), before.Values[i], after.Values[i]); err != nil {
						return err
					}
				}
			}
			return nil
		}
	}
	v.SetZero()
	return value.Decoder{}.Decode(result.JSON(after), v.Addr().Interface())
}

func refreshItems(t *value.Type, v reflect.Value, before, after []result.Node) error {
	head, tail, shorter := 0, 0, min(len(before), len(after))
	for head < shorter && result.Same(before[head], after[head]) {
		head++
	}
	for head+tail < shorter && result.Same(before[len(before)-1-tail], after[len(after)-1-tail]) {
		tail++
	}
	gone, come := before[head:len(before)-tail], after[head:len(after)-tail]
	if len(gone) == 1 && len(come) == 1 {
		return refresh(t.Elem, v.Index(head), gone[0], come[0])
	}

	places := make(map[result.Node]int, len(gone))
	for i, item := range gone {
		places[item] = head + i
	}
	items := reflect.MakeSlice(t.Go, len(after), len(after))
	reflect.Copy(items, v.Slice(0, head))
	reflect.Copy(items.Slice(len(after)-tail, len(after)), v.Slice(len(before)-tail, len(before)))
	for i, item := range come {
		if from, ok := places[item]; ok {
			items.Index(head + i).Set(v.Index(from))
		} else if err := refresh(t.Elem, items.Index(head+i), nil, item); err != nil {
			return err
		}
	}
	v.Set(items)
	return nil
}
