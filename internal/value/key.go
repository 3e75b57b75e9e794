package value

import (
	"encoding/binary"
	"math"
	"strings"
)

// A key is a value's encoding whose byte order is the order of values:
//
//	null < false < true < number < bigint < string < bytes < array < object
//
// NaN sorts above every other number. No key is a prefix of another, so keys
// can be joined into compound keys and inverted to sort downwards.
const (
	keyNull byte = iota + 1
	keyFalse
	keyTrue
	keyNumber
	keyBigInt
	keyString
	keyBytes
	keyArray
	keyObject
)

// KeyEnd sorts above every key. So k+KeyEnd bounds the compound keys that
// begin with k.
const KeyEnd = "\xff"

// NullKey is the key of null and of a missing value.
const NullKey = string(keyNull)

// Key returns the key of j.
func Key(j JSON) string { return string(AppendKey(make([]byte, 0, 64), j)) }

// AppendKey appends the key of j.
func AppendKey(dst []byte, j JSON) []byte {
	switch j.Kind() {
	case KindNull:
		return append(dst, keyNull)
	case KindBool:
		if j[0] == 't' {
			return append(dst, keyTrue)
		}
		return append(dst, keyFalse)
	case KindNumber:
		f, _ := j.Float()
		return binary.BigEndian.AppendUint64(append(dst, keyNumber), orderedBits(f))
	case KindBigInt:
		n, _ := j.BigInt()
		return binary.BigEndian.AppendUint64(append(dst, keyBigInt), uint64(n)^1<<63)
	case KindString:
		s, _ := j.Text()
		return AppendStringKey(dst, s)
	case KindBytes:
		b, _ := j.payload(KindBytes)
		return appendTerminated(append(dst, keyBytes), string(b))
	case KindArray:
		return appendTerminated(append(dst, keyArray), string(j))
	}
	return appendTerminated(append(dst, keyObject), string(j))
}

// AppendStringKey appends the key of the string s.
func AppendStringKey(dst []byte, s string) []byte {
	return appendTerminated(append(dst, keyString), s)
}

// PrefixKeys returns the interval [start, end) that holds the keys of exactly
// the strings that begin with prefix.
func PrefixKeys(prefix string) (start, end string) {
	start = string(appendEscaped([]byte{keyString}, prefix))
	return start, start + KeyEnd // UTF-8 never holds the byte 0xff
}

// Invert flips every bit of key in place, which reverses the order of keys.
func Invert(key []byte) {
	for i := range key {
		key[i] = ^key[i]
	}
}

// Inverted returns key with every bit flipped.
func Inverted(key string) string {
	flipped := append(make([]byte, 0, 96), key...)
	Invert(flipped)
	return string(flipped)
}

func orderedBits(f float64) uint64 {
	switch {
	case math.IsNaN(f):
		return math.MaxUint64
	case f == 0:
		return 1 << 63
	case f < 0:
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63
}

// appendTerminated ends s with 00 01, which sorts below an escaped zero, 00 ff.
func appendTerminated(dst []byte, s string) []byte {
	return append(appendEscaped(dst, s), 0, 1)
}

func appendEscaped(dst []byte, s string) []byte {
	for {
		i := strings.IndexByte(s, 0)
		if i < 0 {
			return append(dst, s...)
		}
		dst, s = append(append(dst, s[:i]...), 0, 0xff), s[i+1:]
	}
}
