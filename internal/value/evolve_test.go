package value

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/eddy/eddy/eddytype"
)

func typeFor[T any](t *testing.T) *Type {
	t.Helper()
	typ, err := TypeOf(reflect.TypeFor[T]())
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func TestCarry(t *testing.T) {
	type row struct {
		P *point            `json:"p,omitempty"`
		L *[]point          `json:"l,omitempty"`
		M map[string]*point `json:"m"`
	}
	typ := typeFor[row](t)
	for _, c := range []struct{ name, stored, after, want JSON }{
		{"top", `{"m":{},"old":1}`, `{"p":{"x":1},"m":{}}`, `{"p":{"x":1},"m":{},"old":1}`},
		{"nested", `{"p":{"x":1,"old":1}}`, `{"p":{"x":2},"m":{}}`, `{"p":{"x":2,"old":1},"m":{}}`},
		{"cleared", `{"p":{"x":1,"old":1}}`, `{"m":{}}`, `{"m":{}}`},
		{"null stays null", `{"m":{"a":null},"old":1}`, `{"m":{"a":null,"b":null}}`, `{"m":{"a":null,"b":null},"old":1}`},
		{"removed key", `{"m":{"a":{"x":1,"old":1},"b":{"old":2}}}`, `{"m":{"b":{"x":3}}}`, `{"m":{"b":{"x":3,"old":2}}}`},
		{"moved item", `{"l":[{"x":1,"old":1},{"x":2,"old":2}]}`, `{"l":[{"x":2}],"m":{}}`, `{"l":[{"x":2,"old":2}],"m":{}}`},
		{"edited item", `{"l":[{"x":1,"old":1}]}`, `{"l":[{"x":2}],"m":{}}`, `{"l":[{"x":2,"old":1}],"m":{}}`},
	} {
		before, err := typ.Conform(c.stored, Decoder{})
		if got := typ.Carry(c.stored, before, c.after); err != nil || got != c.want {
			t.Errorf("%s: got %s, want %s: %v", c.name, got, c.want, err)
		}
	}
}

func TestColumns(t *testing.T) {
	type wide struct {
		X int `json:"x"`
		Y int `json:"y"`
	}
	for _, c := range []struct {
		to, from *Type
		want     string // empty for an error
	}{
		{typeFor[point](t), typeFor[wide](t), "[c.x]"},
		{typeFor[[]point](t), typeFor[[]wide](t), "[c]"},
		{typeFor[*int](t), typeFor[int](t), "[c]"},
		{typeFor[int64](t), typeFor[int32](t), "[c]"},
		{typeFor[float64](t), typeFor[float32](t), "[c]"},
		{typeFor[string](t), typeFor[eddytype.ID[point]](t), "[c]"},
		{typeFor[wide](t), typeFor[point](t), ""},
		{typeFor[int](t), typeFor[*int](t), ""},
		{typeFor[int32](t), typeFor[int64](t), ""},
		{typeFor[float32](t), typeFor[int](t), ""},
		{typeFor[[2]int](t), typeFor[[]int](t), ""},
		{typeFor[eddytype.ID[wide]](t), typeFor[eddytype.ID[point]](t), ""},
	} {
		paths, err := c.to.Columns(c.from, Path{"c"})
		if (err != nil) != (c.want == "") || err == nil && fmt.Sprint(paths) != c.want {
			t.Errorf("%v from %v: got %v, %v; want %q", c.to.Go, c.from.Go, paths, err, c.want)
		}
	}
}

func TestProjectionFitsItsType(t *testing.T) {
	type shown struct {
		Owner string  `json:"owner"`
		Maybe *string `json:"maybe"`
		List  []point `json:"list"`
	}
	got := typeFor[shown](t).AppendProjection(nil, `{"secret":1,"owner":null,"maybe":null,"list":[{"x":1,"secret":2}]}`)
	if want := `{"owner":"","maybe":null,"list":[{"x":1}]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestChangedPaths(t *testing.T) {
	got := ChangedPaths(`{"a":1,"m":{"x":1,"y":[1]},"gone":1,"n":null}`, `{"m":{"x":1,"y":[2]},"a":1,"n":{"z":1},"new":1}`)
	if want := "[m.y gone n new]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
