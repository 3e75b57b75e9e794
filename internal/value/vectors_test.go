package value

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/eddy/eddy/eddytype"
)

type vectorInput struct {
	Kind, Decimal, BitsHex, Hex string
	Items                       []vectorInput
	Fields                      map[string]vectorInput
	JSON                        any
}

func (in vectorInput) build() any {
	switch in.Kind {
	case "int64":
		n, _ := strconv.ParseInt(in.Decimal, 10, 64)
		return eddytype.BigInt(n)
	case "float64":
		bits, _ := strconv.ParseUint(in.BitsHex, 16, 64)
		return math.Float64frombits(bits)
	case "bytes":
		b, _ := hex.DecodeString(in.Hex)
		return b
	case "array":
		var items []any
		for _, item := range in.Items {
			items = append(items, item.build())
		}
		return items
	case "object":
		members := map[string]any{}
		for name, member := range in.Fields {
			members[name] = member.build()
		}
		return members
	}
	return in.JSON
}

func TestVectors(t *testing.T) {
	var vectors struct {
		Values []struct {
			Name    string
			Input   vectorInput
			Helipod struct{ JSON json.RawMessage }
		}
		HelipodDocumentIDs []struct {
			TableNumber   uint32
			RandomHex, ID string
		}
	}
	text, err := os.ReadFile("../wire/testdata/vectors.json")
	if err != nil || json.Unmarshal(text, &vectors) != nil || len(vectors.Values) == 0 || len(vectors.HelipodDocumentIDs) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range vectors.Values {
		if v.Helipod.JSON == nil {
			continue // undefined, which Go cannot spell
		}
		encoded := mustEncode(t, v.Input.build())
		var got, want any
		if json.Unmarshal([]byte(encoded), &got) != nil || json.Unmarshal(v.Helipod.JSON, &want) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %s, want %s", v.Name, encoded, v.Helipod.JSON)
		}
		if decoded, err := Decode[any](JSON(v.Helipod.JSON)); err != nil || mustEncode(t, decoded) != encoded {
			t.Errorf("%s: decodes to %#v: %v", v.Name, decoded, err)
		}
	}
	for _, v := range vectors.HelipodDocumentIDs {
		random, _ := hex.DecodeString(v.RandomHex)
		if got := formatID(v.TableNumber, [idRandomBytes]byte(random)); got != v.ID {
			t.Errorf("got the id %s, want %s", got, v.ID)
		}
		if table, ok := TableOf(v.ID); !ok || table != v.TableNumber {
			t.Errorf("%s names table %d, %t", v.ID, table, ok)
		}
		for _, bad := range []string{"", v.ID[1:], v.ID + "0", v.ID + "\n", strings.ToUpper(v.ID), v.ID[:9] + "v" + v.ID[10:]} {
			if _, ok := TableOf(bad); ok {
				t.Errorf("%q passes for an id", bad)
			}
		}
	}
}
