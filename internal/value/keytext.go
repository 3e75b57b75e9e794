package value

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"
)

// CutKey spells the first value of a compound key for people, and returns the
// rest. If key begins with no whole value, ok is false.
func CutKey(key string) (text, rest string, ok bool) {
	if key == "" {
		return "", key, false
	}
	switch tag, body := key[0], key[1:]; {
	case tag >= keyNull && tag <= keyTrue:
		return [...]string{"null", "false", "true"}[tag-keyNull], body, true
	case tag == keyNumber && len(body) >= 8:
		bits := binary.BigEndian.Uint64([]byte(body[:8]))
		if bits ^= 1 << 63; bits&(1<<63) != 0 {
			bits ^= 1<<63 - 1
		}
		f := math.Float64frombits(bits)
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return strconv.FormatFloat(f, 'g', -1, 64), body[8:], true
		}
		return string(Number(f)), body[8:], true
	case tag == keyBigInt && len(body) >= 8:
		return strconv.FormatInt(int64(binary.BigEndian.Uint64([]byte(body[:8]))^1<<63), 10) + "n", body[8:], true
	case tag >= keyString && tag <= keyObject:
		escaped, rest, ok := strings.Cut(body, "\x00\x01")
		if !ok {
			break
		}
		if text = unescapeKey(escaped); tag <= keyBytes {
			text = strconv.Quote(text)
		}
		return text, rest, true
	}
	return "", key, false
}

// PrefixText spells the prefix that PrefixKeys made either of its keys from.
func PrefixText(key string) string {
	return strconv.Quote(strings.TrimSuffix(unescapeKey(strings.TrimPrefix(key, string(keyString))), KeyEnd))
}

func unescapeKey(escaped string) string {
	return strings.ReplaceAll(escaped, "\x00\xff", "\x00")
}
