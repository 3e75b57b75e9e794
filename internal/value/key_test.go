package value

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/eddy/eddy/eddytype"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomText draws from few letters, so that prefixes and ties are common.
func randomText(r *rand.Rand) string {
	var s strings.Builder
	for range r.IntN(4) {
		s.WriteString(pick(r, "\x00", "\x01", "a", "b", "$", `"`, `\`, "é", "\uffff", "🌲"))
	}
	return s.String()
}

func randomScalar(r *rand.Rand) any {
	switch r.IntN(7) {
	case 0:
		return pick[any](r, nil, false, true)
	case 1:
		return pick(r, 0, math.Copysign(0, -1), 1, -1, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, 5e-324, -5e-324, 1<<53)
	case 2:
		return math.Float64frombits(r.Uint64())
	case 3:
		return pick(r, 0, -1, 1, math.MinInt64, math.MaxInt64, eddytype.BigInt(r.Uint64()))
	case 4:
		return []byte(randomText(r) + pick(r, "", "\xff", "\x00\xff"))
	}
	return randomText(r)
}

// compareScalars is the order of values, stated with no keys.
func compareScalars(a, b any) int {
	rank := func(v any) int {
		switch v := v.(type) {
		case bool:
			if v {
				return 2
			}
			return 1
		case float64:
			if math.IsNaN(v) {
				return 4
			}
			return 3
		case eddytype.BigInt:
			return 5
		case string:
			return 6
		case []byte:
			return 7
		}
		return 0
	}
	if order := cmp.Compare(rank(a), rank(b)); order != 0 {
		return order
	}
	switch a := a.(type) {
	case float64:
		return cmp.Compare(a, b.(float64))
	case eddytype.BigInt:
		return cmp.Compare(a, b.(eddytype.BigInt))
	case string:
		return cmp.Compare(a, b.(string))
	case []byte:
		return bytes.Compare(a, b.([]byte))
	}
	return 0
}

func mustEncode(t *testing.T, v any) JSON {
	t.Helper()
	j, err := Encode(v)
	if err != nil {
		t.Fatalf("encoding %#v: %v", v, err)
	}
	return j
}

func TestKeyOrderIsValueOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		var keyA, keyB string
		var want int
		var columns [][2]any
		for range 1 + r.IntN(3) {
			a := randomScalar(r)
			b := pick(r, a, randomScalar(r))
			x, y, order := Key(mustEncode(t, a)), Key(mustEncode(t, b)), compareScalars(a, b)
			if x+y >= x+KeyEnd {
				t.Fatalf("KeyEnd does not bound the key of %#v", b)
			}
			if r.IntN(2) == 0 {
				x, y, order = Inverted(x), Inverted(y), -order
			}
			keyA, keyB, want, columns = keyA+x, keyB+y, cmp.Or(want, order), append(columns, [2]any{a, b})
		}
		if got := strings.Compare(keyA, keyB); got != want {
			t.Fatalf("%#v: keys %x and %x compare as %d, want %d", columns, keyA, keyB, got, want)
		}
	}
}

func TestKeysOfKinds(t *testing.T) {
	rising := []JSON{"null", "false", "true", "1", BigInt(0), `""`, `{"$bytes":""}`, "[]", "{}"}
	if !slices.IsSortedFunc(rising, func(a, b JSON) int { return strings.Compare(Key(a), Key(b)) }) {
		t.Errorf("the keys of %v do not rise", rising)
	}
	for _, pair := range [][2]JSON{{"", "null"}, {"-0", "0"}, {"1e2", "100"}, {`"\u0061"`, `"a"`}} {
		if Key(pair[0]) != Key(pair[1]) {
			t.Errorf("%q and %q have different keys", pair[0], pair[1])
		}
	}
}

func TestPrefixKeys(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 20_000 {
		prefix := randomText(r)
		v := pick(r, randomScalar(r), any(prefix+randomText(r)))
		s, isText := v.(string)
		start, end := PrefixKeys(prefix)
		key := Key(mustEncode(t, v)) + Key(mustEncode(t, randomScalar(r)))
		if got, want := start <= key && key < end, isText && strings.HasPrefix(s, prefix); got != want {
			t.Fatalf("%#v within the prefix %q: got %t", v, prefix, got)
		}
	}
}
