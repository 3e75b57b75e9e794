package main

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/eddy/eddy"
)

const tokenLife = 30 * 24 * time.Hour

// signer issues and checks JSON Web Tokens.
type signer struct{ key func() ([]byte, error) }

// newSigner keeps its key in a file, so that tokens outlive a restart. It makes
// the file when first used, which commands other than serve never do.
func newSigner(path string) signer {
	return signer{sync.OnceValues(func() ([]byte, error) {
		key, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			key = []byte(rand.Text() + rand.Text())
			err = os.WriteFile(path, key, 0o600)
		}
		return key, err
	})}
}

func (s signer) issue(u user) (session, error) {
	key, err := s.key()
	if err != nil {
		return session{}, err
	}
	hs256, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: key}, nil)
	if err != nil {
		return session{}, err
	}
	claims := jwt.Claims{Subject: string(u.ID), Expiry: jwt.NewNumericDate(time.Now().Add(tokenLife))}
	token, err := jwt.Signed(hs256).Claims(claims).Serialize()
	return session{u, token}, err
}

// verify leaves the expiry to the server, which also ends open subscriptions then.
func (s signer) verify(_ context.Context, token string) (who eddy.Identity, expiry time.Time, err error) {
	key, err := s.key()
	if err != nil {
		return who, expiry, err
	}
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.HS256})
	if err != nil {
		return who, expiry, err
	}
	var claims jwt.Claims
	if err := parsed.Claims(key, &claims); err != nil {
		return who, expiry, err
	}
	return eddy.Identity{Subject: claims.Subject}, claims.Expiry.Time(), nil
}
