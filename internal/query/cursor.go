package query

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"

	"github.com/eddy/eddy/eddytype"
)

// Sealer makes cursors and pins. They are encrypted, because a page may end on
// a row that its reader cannot see, and bound to the query that made them.
// Equal content seals equally, so that equal pages can be shared.
type Sealer struct {
	aead     cipher.AEAD
	nonceKey []byte
}

// NewSealer derives its keys from a database's secret.
func NewSealer(secret []byte) *Sealer {
	keys := must(hkdf.Key(sha256.New, secret, nil, "cursors", 64))
	return &Sealer{must(cipher.NewGCM(must(aes.NewCipher(keys[:32])))), keys[32:]}
}

// must is for calls that fail only on a wrong key size.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *Sealer) seal(binding keyBuilder, content string) string {
	mac := hmac.New(sha256.New, s.nonceKey)
	mac.Write(keyBuilder(nil).strings(string(binding), content))
	nonce := mac.Sum(nil)[:s.aead.NonceSize()]
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nonce, nonce, []byte(content), binding))
}

func (s *Sealer) open(binding keyBuilder, token string) (string, bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(token)
	if n := s.aead.NonceSize(); err == nil && len(sealed) > n {
		content, err := s.aead.Open(nil, sealed[:n], sealed[n:], binding)
		return string(content), err == nil
	}
	return "", false
}

func cursorBinding(p *Plan) keyBuilder { return keyBuilder(nil).strings("cursor", string(p.binding)) }

// A pin holds for the page that starts where the first run's did.
func pinBinding(p *Plan) keyBuilder {
	return keyBuilder(nil).strings("pin", string(p.binding), p.Window.After)
}

// Start makes the page of p begin after cursor.
func (s *Sealer) Start(p *Plan, cursor eddytype.Cursor) error {
	if cursor == "" {
		return nil
	}
	after, ok := s.open(cursorBinding(p), string(cursor))
	if !ok {
		return eddytype.Errorf(eddytype.CodeInvalidCursor, "InvalidCursor: the cursor is not from this query; start again with none")
	}
	p.Window.After = after
	return nil
}

// End makes the page of p end on an order key, or run on if that is empty. It
// returns the pin that will make it end there again.
func (s *Sealer) End(p *Plan, through string, scanCapped bool) (pin string) {
	p.Window.Through, p.Page = through, &PageEnd{ScanCapped: scanCapped}
	if through != "" {
		p.Page.NextCursor = s.seal(cursorBinding(p), through)
	}
	mark := "-"
	if scanCapped {
		mark = "c"
	}
	return s.seal(pinBinding(p), mark+through)
}

// Pinned returns where pin makes the page of p end, or false if it is another page's.
func (s *Sealer) Pinned(p *Plan, pin string) (through string, scanCapped, ok bool) {
	content, ok := s.open(pinBinding(p), pin)
	if !ok {
		return "", false, false
	}
	return content[1:], content[0] == 'c', true
}
