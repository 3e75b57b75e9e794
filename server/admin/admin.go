// Package admin serves what a database's operators need and its clients must not
// have. Every endpoint needs the token, and acts as the system.
package admin

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/engine"
	"github.com/eddy/eddy/internal/remote"
)

// Prefix is the path at which a Handler is mounted.
const Prefix = remote.Prefix

// Options configure a Handler. The zero value is safe.
type Options struct {
	// Token is the secret that requests carry, of 16 characters or more. The default
	// is $EDDY_ADMIN_TOKEN, or else a random one, which is kept in the file
	// admin.token of the data folder.
	Token string
}

// Handler is the [http.Handler] of one database's paths under [Prefix].
// Goroutines may share it.
type Handler struct {
	engine *engine.Engine
	mux    *http.ServeMux
	// token lasts across restarts, and announced does not.
	token, announced string
}

// New returns the handler for db.
func New(db *eddy.DB, opts Options) (*Handler, error) {
	h := &Handler{mux: http.NewServeMux(), announced: rand.Text()}
	h.engine, _ = engine.Of(db)
	var err error
	if h.token, err = h.chooseToken(opts.Token); err != nil {
		return nil, err
	}
	h.Handle("GET", "backup", http.HandlerFunc(h.serveBackup))
	return h, nil
}

func (h *Handler) inMemory() bool { return h.engine.FS != nil }

func (h *Handler) chooseToken(token string) (_ string, err error) {
	switch fromEnvironment := strings.TrimSpace(os.Getenv(remote.TokenVariable)); {
	case token != "":
	case fromEnvironment != "":
		token = fromEnvironment
	case h.inMemory():
		token = rand.Text()
	default:
		token, err = remote.LastingToken(h.engine.Dir)
	}
	if err == nil && len(token) < 16 {
		err = errors.New("the admin token is under 16 characters; set a longer one, or none to have one made")
	}
	return token, err
}

// Token returns the secret that requests carry as "Authorization: Bearer TOKEN".
func (h *Handler) Token() string { return h.token }

// Announce notes in the data folder that the handler is served at addr, which is
// how commands find it. Call withdraw before closing the database.
func (h *Handler) Announce(addr net.Addr) (withdraw func() error, err error) {
	if h.inMemory() {
		return func() error { return nil }, nil
	}
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		addr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: tcp.Port}
	}
	return remote.Announce(h.engine.Dir, remote.Server{URL: "http://" + addr.String(), Token: h.announced})
}

// Handle adds an endpoint behind the token. Its path is relative to [Prefix].
func (h *Handler) Handle(method, path string, handler http.Handler) {
	h.mux.HandleFunc(method+" "+Prefix+path, func(w http.ResponseWriter, r *http.Request) {
		if !h.admits(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			reply(w, http.StatusUnauthorized, remote.Failure{
				Code: eddytype.CodeUnauthenticated,
				Text: "the admin token is missing or wrong; it is in the file " + remote.TokenFile + " of the server's data folder",
			})
			return
		}
		handler.ServeHTTP(w, r)
	})
}

// admits looks only at a header, which a browser never sends on another site's behalf.
func (h *Handler) admits(r *http.Request) bool {
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	is := func(want string) bool { return subtle.ConstantTimeCompare([]byte(token), []byte(want)) == 1 }
	return ok && (is(h.token) || is(h.announced))
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	h.mux.ServeHTTP(w, r)
}
