package eddypg

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/eddy/eddy/internal/replica"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// A notice is the text of an entry's notification: its timestamp and, if it is small,
// the entry itself, which spares the other nodes a round trip. Postgres sends it only once
// the entry has committed. It is sealed, since any role may send or hear a notification.

// maxNoticeBytes is the most that a notification holds, and maxNoticedEntry the
// size up to which an entry is likely to fit.
const maxNoticeBytes, maxNoticedEntry = 7999, 3000

type noticedEntry struct {
	After, At store.Position
	Claims    []byte
	Rows      []noticedRow
}

type noticedRow struct {
	Table    string
	ID, JSON []byte
	New      bool
}

type notices struct{ aead cipher.AEAD }

func newNotices(secret []byte) notices {
	// These fail only for a key of the wrong size.
	key, _ := hkdf.Key(sha256.New, secret, nil, "notices", 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCM(block)
	return notices{aead}
}

func (n notices) write(after store.Position, e *replica.Entry, size int) string {
	bare := strconv.FormatInt(e.TS, 10)
	if size > maxNoticedEntry {
		return bare
	}
	noticed := noticedEntry{After: after, At: e.Position, Claims: e.Claims}
	for _, row := range e.Rows {
		noticed.Rows = append(noticed.Rows, noticedRow{row.Table, []byte(row.ID), []byte(row.JSON), row.New})
	}
	text, _ := json.Marshal(noticed) // it is numbers, names and bytes
	// No two entries have the same position.
	nonce := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, uint64(e.TS)), uint32(e.Mark))
	if whole := bare + " " + base64.StdEncoding.EncodeToString(n.aead.Seal(nonce, nonce, text, nil)); len(whole) <= maxNoticeBytes {
		return whole
	}
	return bare
}

// read returns false if text is no notice.
func (n notices) read(text string) (hint replica.Hint, ok bool) {
	bare, encoded, _ := strings.Cut(text, " ")
	var err error
	if hint.TS, err = strconv.ParseInt(bare, 10, 64); err != nil {
		return hint, false
	}
	sealed, _ := base64.StdEncoding.DecodeString(encoded) // what is damaged will not open
	if n.aead == nil || len(sealed) < n.aead.NonceSize() {
		return hint, true
	}
	var noticed noticedEntry
	opened, err := n.aead.Open(nil, sealed[:n.aead.NonceSize()], sealed[n.aead.NonceSize():], nil)
	if err != nil || json.Unmarshal(opened, &noticed) != nil {
		return hint, true
	}
	hint.After, hint.Entry = noticed.After, &replica.Entry{Position: noticed.At, Claims: noticed.Claims}
	for _, row := range noticed.Rows {
		hint.Entry.Rows = append(hint.Entry.Rows, replica.Row{Table: row.Table, ID: string(row.ID), JSON: value.JSON(row.JSON), New: row.New})
	}
	return hint, true
}
