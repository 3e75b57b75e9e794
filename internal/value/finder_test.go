package value

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestFinderAgreesWithMember(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var f Finder
	for _, object := range []JSON{"", "null", "[1]", "{}", `{ "a" : 1 , "c":{"b":"}"}, "b\"":"x\\" }`, `{"b":[2],"a":null}`} {
		for range 20 {
			f.Reset(object)
			for range 6 {
				name := []string{"a", "b", "c", `b\"`}[random.IntN(4)]
				if got, want := f.Member(name, random.IntN(4)), object.Member(name); got != want {
					t.Fatalf("%s of %s: got %q, want %q", name, object, got, want)
				}
			}
		}
	}
}

func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	for c := range 256 {
		for at := range 26 {
			s := strings.Repeat("#", at) + string([]byte{byte(c)}) + strings.Repeat("!", 25-at)
			want, _ := jsontext.AppendQuote(nil, s)
			if got := String(s); got != JSON(want) {
				t.Fatalf("%q is spelled %s, want %s", s, got, want)
			}
			if got := JSON(`{"a":` + string(want) + `,"b":"tail"}`).Member("a"); got != JSON(want) {
				t.Fatalf("%s is found as %s", want, got)
			}
		}
	}
}
