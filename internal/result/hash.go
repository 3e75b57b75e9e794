package result

import (
	"github.com/eddy/eddy/internal/ordered"
	"github.com/eddy/eddy/internal/value"
)

// The result hash is part of the protocol; docs/protocol.md defines it. No step
// lets a high bit reach the low 32, so a client can check those with 32-bit
// arithmetic alone.
const (
	mixer      = 0x9e3779b97f4a7c15
	arrayBase  = 0xd1342543de82ef95
	arraySeed  = 0x5b
	objectSeed = 0x7b
)

func mix(h uint64) uint64 { return (h ^ h>>16&0x0000ffff0000ffff) * mixer }

func hashText(s string) uint64 {
	h := mix(uint64(len(s)))
	for ; len(s) >= 4; s = s[4:] {
		h = mix(h ^ (uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24))
	}
	for i := range len(s) {
		h ^= uint64(s[i]) << (8 * i)
	}
	return mix(mix(h))
}

func hashMember(name string, v uint64) uint64 { return mix(mix(hashText(name) + mix(v))) }

func hashObject(members uint64) uint64 { return mix(mix(members + objectSeed)) }

func hashArray(items uint64, n int) uint64 { return mix(mix(items + mix(uint64(n)+arraySeed))) }

func hashJSON(j value.JSON) uint64 {
	var sum uint64
	switch {
	case j.IsArray():
		weight, n := uint64(1), 0
		for item := range j.Items() {
			sum, weight, n = sum+weight*hashJSON(item), weight*arrayBase, n+1
		}
		return hashArray(sum, n)
	case j.Kind() == value.KindObject:
		for name, v := range j.Members() {
			sum += hashMember(name, hashJSON(v))
		}
		return hashObject(sum)
	}
	return hashText(string(j))
}

// Hash implements Node.
func (t *Text) Hash() uint64 { return t.hash.get(func() uint64 { return hashJSON(t.JSON) }) }

// Hash implements Node.
func (o *Object) Hash() uint64 {
	return o.hash.get(func() (sum uint64) {
		for i, v := range o.Values {
			sum += hashMember(o.Names[i], v.Hash())
		}
		return hashObject(sum)
	})
}

// Hash implements Node.
func (a *Array) Hash() uint64 {
	return a.hash.get(func() (sum uint64) {
		for i := len(a.Items) - 1; i >= 0; i-- {
			sum = sum*arrayBase + a.Items[i].Hash()
		}
		return hashArray(sum, len(a.Items))
	})
}

// Hash implements Node.
func (l *List) Hash() uint64 { return hashArray(hashFold.Of(l.Rows), l.Rows.Len()) }

var hashFold = ordered.Fold[Node]{
	Slot: slotHash,
	Leaf: func(_ string, row Node) uint64 { return row.Hash() },
	Concat: func(first uint64, firstLen int, second uint64) uint64 {
		for base := uint64(arrayBase); firstLen > 0; firstLen, base = firstLen/2, base*base {
			if firstLen%2 == 1 {
				second *= base
			}
		}
		return first + second
	},
}
