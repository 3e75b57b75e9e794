package value

import (
	"reflect"
	"strconv"
)

// Hole stands for a V that is not known yet. Encoding one writes a placeholder
// and collects its description. Decoding into one fills it.
//
// A public type takes on this behaviour by having a Hole as its only field,
// embedded, and shows nothing of it.
type Hole[V any] struct {
	description any
	filled      *V
}

// NewHole returns a hole for the value that description tells how to get.
func NewHole[V any](description any) Hole[V] { return Hole[V]{description: description} }

// Unpack returns a hole's description, or its value once it was filled.
func Unpack[V any](h Hole[V]) (description any, filled *V) { return h.description, h.filled }

type hole interface {
	valueType() reflect.Type
	content() (description any, filled reflect.Value)
}

type fillable interface{ fill() reflect.Value }

func (Hole[V]) valueType() reflect.Type { return reflect.TypeFor[V]() }

func (h Hole[V]) content() (any, reflect.Value) {
	if h.filled == nil {
		return h.description, reflect.ValueOf(new(V)).Elem()
	}
	return nil, reflect.ValueOf(h.filled).Elem()
}

func (h *Hole[V]) fill() reflect.Value {
	*h = Hole[V]{filled: new(V)}
	return reflect.ValueOf(h.filled).Elem()
}

func isHole(goType reflect.Type) bool {
	return goType.Kind() == reflect.Struct && goType.NumField() == 1 && implements[fillable](goType)
}

// HoleMark begins every placeholder. A user's key cannot spell it, since its $
// would be doubled, nor can a string, whose quotes would be escaped.
const HoleMark = `{"$hole":`

// HoleIndex returns which of an encoding's holes j is the placeholder of.
func (j JSON) HoleIndex() (int, bool) {
	if len(j) <= len(HoleMark) || j[:len(HoleMark)] != HoleMark {
		return 0, false
	}
	i, err := strconv.Atoi(string(j[len(HoleMark) : len(j)-1]))
	return i, err == nil
}
