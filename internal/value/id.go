package value

import (
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"hash/fnv"
	"hash/maphash"
	"math"
	"sync/atomic"
)

// An id is Crockford base32 of a table number, 16 random bytes and a
// Fletcher-16 check. Clients may mint ids, so the form is part of the protocol.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

const (
	idRandomBytes = 16
	idMaxBytes    = binary.MaxVarintLen32 + idRandomBytes + 2
	idMaxLength   = (idMaxBytes*8 + 4) / 5
)

// TableNumber returns the number of a new table. It follows from the name, so
// ids mean the same in every database and a client can mint them offline.
func TableNumber(name string) uint32 {
	h := fnv.New32a()
	h.Write([]byte(name))
	return h.Sum32() & (1<<28 - 1)
}

const idRun = 256

var (
	idSeed  = maphash.MakeSeed()
	idsMade atomic.Uint64
)

// NewID returns a fresh id for a row of that table.
//
// Runs of new ids begin with the same two random bytes. That keeps a burst of
// inserts in one corner of the index, and leaves 112 bits to guess.
func NewID(table uint32) string {
	var random [idRandomBytes]byte
	rand.Read(random[2:])
	binary.BigEndian.PutUint16(random[:], uint16(maphash.Comparable(idSeed, idsMade.Add(1)/idRun)))
	return formatID(table, random)
}

func formatID(table uint32, random [idRandomBytes]byte) string {
	raw := append(binary.AppendUvarint(make([]byte, 0, idMaxBytes), uint64(table)), random[:]...)
	var sum, sumOfSums uint
	for _, b := range raw {
		sum += uint(b)
		sumOfSums += sum
	}
	raw = append(raw, byte(sumOfSums%255), byte(sum%255))
	return string(idEncoding.AppendEncode(make([]byte, 0, idMaxLength), raw))
}

// TableOf returns the table number in id, or false if id is not an id.
func TableOf(id string) (uint32, bool) {
	if len(id) > idMaxLength {
		return 0, false
	}
	raw, err := idEncoding.AppendDecode(make([]byte, 0, idMaxBytes), []byte(id))
	table, n := binary.Uvarint(raw)
	if err != nil || n <= 0 || table > math.MaxUint32 || len(raw) != n+idRandomBytes+2 {
		return 0, false
	}
	// Spelling it again checks the sum and refuses second spellings of one id.
	return uint32(table), formatID(uint32(table), [idRandomBytes]byte(raw[n:])) == id
}
