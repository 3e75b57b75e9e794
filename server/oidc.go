package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"github.com/eddy/eddy"
)

// OIDC checks the JSON Web Tokens of one issuer. Its Authenticate method is meant
// for [Options]. Goroutines may share it, but not change or copy it once it is in use.
//
// The issuer is first asked when a token arrives, so the server starts while it is
// down. Its keys are fetched again when a token has an unknown one, and every hour.
type OIDC struct {
	// Issuer must be the token's iss. It is also where the keys are discovered.
	Issuer string
	// Audience must be among the token's aud.
	Audience string
	// KeysURL is the address of the key set, for an issuer that offers no discovery.
	KeysURL string
	// Client fetches from the issuer. The default has a timeout of 10 s.
	Client *http.Client

	mu       sync.Mutex
	client   *http.Client
	verifier *oidc.IDTokenVerifier
	made     time.Time
}

// keyLifetime bounds how long a key is trusted after the issuer has withdrawn it.
const keyLifetime = time.Hour

// asymmetric are the algorithms that a published key can check.
var asymmetric = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA,
}

// Authenticate returns the token's sub and claims. It leaves out the claims that
// differ from token to token, so that a refresh changes nothing.
func (o *OIDC) Authenticate(ctx context.Context, token string) (eddy.Identity, time.Time, error) {
	verifier, err := o.currentVerifier(ctx)
	if err != nil {
		return eddy.Identity{}, time.Time{}, fmt.Errorf("OIDC issuer %q: %w", o.Issuer, err)
	}
	verified, err := verifier.Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		err = errExpired
	}
	if err != nil {
		return eddy.Identity{}, time.Time{}, err
	}
	who := eddy.Identity{Subject: verified.Subject}
	if err := verified.Claims(&who.Claims); err != nil || who.Subject == "" {
		return eddy.Identity{}, time.Time{}, cmp.Or(err, errors.New("the token has no sub"))
	}
	for _, name := range []string{"exp", "iat", "nbf", "jti", "nonce", "at_hash", "c_hash"} {
		delete(who.Claims, name)
	}
	return who, verified.Expiry, nil
}

func (o *OIDC) currentVerifier(ctx context.Context) (*oidc.IDTokenVerifier, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.verifier != nil && time.Since(o.made) < keyLifetime {
		return o.verifier, nil
	}
	if o.Issuer == "" || o.Audience == "" {
		return nil, errors.New("set both Issuer and Audience")
	}
	if o.client == nil {
		o.client = new(*cmp.Or(o.Client, &http.Client{Timeout: verifyTime}))
		o.client.Transport = &issuerTransport{cmp.Or(o.client.Transport, http.DefaultTransport), rate.NewLimiter(1, 10)}
	}
	ctx = oidc.ClientContext(ctx, o.client)
	config := &oidc.Config{ClientID: o.Audience, SupportedSigningAlgs: asymmetric}
	if o.KeysURL != "" {
		o.verifier = oidc.NewVerifier(o.Issuer, oidc.NewRemoteKeySet(context.WithoutCancel(ctx), o.KeysURL), config)
	} else if provider, err := oidc.NewProvider(ctx, o.Issuer); err == nil {
		o.verifier = provider.Verifier(config)
	} else if o.verifier == nil {
		return nil, err
	}
	o.made = time.Now() // while the issuer is down, the keys at hand still serve
	return o.verifier, nil
}

// issuerTransport keeps keys from coming in the clear, and bad tokens, each of
// which asks for the keys again, from flooding the issuer.
type issuerTransport struct {
	next http.RoundTripper
	rate *rate.Limiter
}

func (t *issuerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" && !isLoopback(r.URL) {
		return nil, errors.New("an issuer must use https, unless it is on loopback")
	}
	if err := t.rate.Wait(r.Context()); err != nil {
		return nil, err
	}
	return t.next.RoundTrip(r)
}

func isLoopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.IsLoopback() || u.Hostname() == "localhost"
}
