package client

import (
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/wire"
)

type card struct {
	ID       string           `json:"_id"`
	Title    string           `json:"title"`
	Blob     []byte           `json:"blob"`
	Labels   map[string][]int `json:"labels"`
	Extra    any              `json:"extra,omitempty"`
	Cover    *card            `json:"cover,omitempty"`
	Pair     [2][]int         `json:"pair"`
	Children []card           `json:"children"`
}

func drawCard(dice *rand.Rand) card {
	n := dice.IntN(1 << 30)
	return card{
		ID: strconv.Itoa(n), Title: strings.Repeat("worth patching ", 8), Blob: []byte{byte(n)},
		Labels: map[string][]int{"a": {n}}, Extra: map[string]any{"k": []any{1.0}}, Pair: [2][]int{{n}},
	}
}

func (c *card) change(dice *rand.Rand) {
	n := len(c.Children)
	switch roll := dice.IntN(12); {
	case roll == 0:
		c.Title += "!"
	case roll == 1:
		c.Extra = []any{nil, "text", []any{dice.Float64()}}[dice.IntN(3)]
	case roll == 2 && c.Cover == nil:
		c.Cover = new(drawCard(dice))
	case roll == 2 && dice.IntN(4) == 0:
		c.Cover = nil
	case roll == 2:
		c.Cover.change(dice)
	case roll == 3:
		c.Labels["a"], c.Pair[1] = append(c.Labels["a"], n), append(c.Pair[1], n)
	case roll < 7 || n == 0:
		c.Children = slices.Insert(c.Children, dice.IntN(n+1), drawCard(dice))
	case roll == 7:
		i := dice.IntN(n)
		c.Children = slices.Delete(c.Children, i, i+1)
	case roll == 8:
		i, j := dice.IntN(n), dice.IntN(n)
		c.Children[i], c.Children[j] = c.Children[j], c.Children[i]
	default:
		c.Children[dice.IntN(n)].change(dice)
	}
}

// deface modifies all the memory that a caller of Next can reach.
func (c *card) deface() {
	for i := range c.Children {
		c.Children[i].deface()
	}
	if c.Cover != nil {
		c.Cover.deface()
	}
	switch extra := c.Extra.(type) {
	case map[string]any:
		clear(extra["k"].([]any))
		clear(extra)
	case []any:
		clear(extra)
	}
	clear(c.Blob)
	clear(c.Labels["a"])
	clear(c.Labels)
	clear(c.Pair[0])
	*c = card{}
}

func TestDecodingChangesEqualsDecodingAfresh(t *testing.T) {
	for seed := range uint64(5) {
		dice := rand.New(rand.NewPCG(seed, 0))
		board := drawCard(dice)
		chain, held := wire.Chain{Features: wire.Features{Patches: true}}, wire.Held{QueryID: 1}
		var mirror wire.Mirror
		mirror.Modify(wire.QuerySetChange{Add: []wire.Add{{QueryID: 1}}})
		var d decoder[card]
		for ts := range int64(90) {
			board.change(dice)
			text, _ := value.Encode(board)
			var step wire.Transition
			var frames wire.Frames
			step.Begin(&chain)
			step.Update(&held, result.NewVersion(result.NewText(text)), "")
			step.Finish(&frames, wire.Version{QuerySet: 1, TS: ts}, true)
			message, err := wire.Parse[wire.ServerMessage](frames.Messages()[0])
			if err == nil {
				_, err = mirror.Apply(message)
			}
			if err != nil {
				t.Fatal(err)
			}
			if dice.IntN(3) == 0 {
				continue // a reader that lags
			}
			got, err := d.decode(mirror.Get(1).Root)
			if want, _ := value.Decode[card](text); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, step %d: got %+v (%v), want %+v", seed, ts, got, err, want)
			}
			got.deface()
		}
	}
}

func TestDecoderRecoversFromAMisfit(t *testing.T) {
	items := func(texts ...value.JSON) result.Node {
		a := new(result.Array)
		for _, text := range texts {
			a.Items = append(a.Items, result.NewText(text))
		}
		return a
	}
	var numbers decoder[[]int]
	for _, c := range []struct {
		root result.Node
		want []int
	}{{items("1", "2"), []int{1, 2}}, {items("1", "true"), nil}, {items("1", "2"), []int{1, 2}}} {
		if got, err := numbers.decode(c.root); (err != nil) != (c.want == nil) || err == nil && !slices.Equal(got, c.want) {
			t.Errorf("got %v and %v, want %v", got, err, c.want)
		}
	}
	var opaque decoder[[]netip.Addr]
	if got, err := opaque.decode(items(`"127.0.0.1"`)); err != nil || !got[0].IsLoopback() {
		t.Errorf("got %v and %v", got, err)
	}
}
