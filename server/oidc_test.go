package server_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eddy/eddy/server"
)

var base64URL = base64.RawURLEncoding.EncodeToString

func keyNamed(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

func TestOIDC(t *testing.T) {
	var published atomic.Value
	published.Store("first")
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := published.Load().(string); r.URL.Path == "/keys" {
			_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","kid":%q,"x":%q}]}`, name, base64URL(keyNamed(name)[32:]))
		} else {
			_, _ = fmt.Fprintf(w, `{"issuer":"http://%s","jwks_uri":"http://%[1]s/keys","id_token_signing_alg_values_supported":["EdDSA"]}`, r.Host)
		}
	}))
	defer issuer.Close()
	type claims = map[string]any
	expiry := time.Now().Add(time.Hour).Unix()
	mint := func(key, algorithm string, changes claims) string {
		all := claims{"iss": issuer.URL, "aud": "app", "sub": "ann", "exp": expiry, "role": "editor"}
		maps.Copy(all, changes)
		payload, _ := json.Marshal(all)
		signed := base64URL(fmt.Appendf(nil, `{"alg":%q,"kid":%q}`, algorithm, key)) + "." + base64URL(payload)
		return signed + "." + base64URL(ed25519.Sign(keyNamed(key), []byte(signed)))
	}
	verifier := &server.OIDC{Issuer: issuer.URL, Audience: "app"}
	w := newWeb(t, server.Options{Authenticate: verifier.Authenticate})
	try := func(token string) answer {
		return w.do("POST", "/api/run", `{"path":"me"}`, "Authorization", "Bearer "+token)
	}

	who, until, err := verifier.Authenticate(t.Context(), mint("first", "EdDSA", nil))
	if err != nil || who.Subject != "ann" || who.Claims["role"] != "editor" || until.Unix() != expiry {
		t.Fatal(who, until, err)
	}
	if again, _, _ := verifier.Authenticate(t.Context(), mint("first", "EdDSA", claims{"exp": expiry + 1, "jti": "j"})); !reflect.DeepEqual(again, who) {
		t.Errorf("a refresh changed %v to %v", who, again)
	}
	try(mint("first", "EdDSA", claims{"exp": 1})).is(401, "TOKEN_EXPIRED")
	for _, token := range []string{
		mint("first", "EdDSA", claims{"aud": "other"}), mint("first", "EdDSA", claims{"iss": "other"}), mint("first", "EdDSA", claims{"sub": ""}),
		mint("first", "EdDSA", claims{"nbf": expiry}), mint("first", "none", nil), mint("first", "HS256", nil), mint("stranger", "EdDSA", nil), "junk",
	} {
		try(token).is(401, "TOKEN_INVALID")
	}

	direct := &server.OIDC{Issuer: issuer.URL, Audience: "app", KeysURL: issuer.URL + "/keys"}
	published.Store("second")
	if _, _, err := direct.Authenticate(t.Context(), mint("second", "EdDSA", nil)); err != nil {
		t.Error(err)
	}
	try(mint("second", "EdDSA", nil)).is(200, `"ann"`)
	try(mint("first", "EdDSA", nil)).is(401, "TOKEN_INVALID")
}

// unreachable stands in for the network.
type unreachable struct{ t *testing.T }

func (u unreachable) RoundTrip(r *http.Request) (*http.Response, error) {
	u.t.Errorf("fetched %s", r.URL)
	return nil, http.ErrNotSupported
}

func TestOIDCRefusesUnsafeSettings(t *testing.T) {
	for want, o := range map[string]*server.OIDC{"Audience": {Issuer: "https://issuer.test"}, "https": {Issuer: "http://issuer.test", Audience: "app"}} {
		o.Client = &http.Client{Transport: unreachable{t}}
		if _, _, err := o.Authenticate(t.Context(), "token"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
