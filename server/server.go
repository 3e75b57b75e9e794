// Package server serves a database to clients: over WebSocket and HTTP, in
// process, or over any connection of the application's own.
package server

import (
	"context"
	"net/http"
	"sync"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/internal/engine"
	"github.com/eddy/eddy/internal/wire"
)

// Conn carries whole messages between a client and the server.
type Conn = wire.Conn

// Options configure a Server. The zero value is safe.
type Options struct {
	// MessageBytes bounds one message or request body from a client. The default is 16 MiB.
	MessageBytes int
}

// Server is the [http.Handler] of one database's /api/ paths. Goroutines may share it.
type Server struct {
	engine *engine.Engine
	opts   Options
	mux    *http.ServeMux

	mu          sync.Mutex
	connections map[*connection]struct{}
	closed      bool
	serving     sync.WaitGroup
}

// New returns a server for db. Close the server before the database.
func New(db *eddy.DB, opts Options) *Server {
	if opts.MessageBytes <= 0 {
		opts.MessageBytes = 16 << 20
	}
	s := &Server{opts: opts, mux: http.NewServeMux(), connections: map[*connection]struct{}{}}
	s.engine, _ = engine.Of(db)
	s.mux.HandleFunc("GET /api/sync", s.serveWebSocket)
	s.mux.HandleFunc("POST /api/run", s.serveRun)
	s.mux.HandleFunc("GET /api/health", s.serveHealth)
	return s
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// Serve carries one client's session over conn. It returns when either side has
// ended it, and closes conn.
func (s *Server) Serve(conn Conn) {
	c := newConnection(s.engine, conn)
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		c.close()
		return
	}
	s.connections[c] = struct{}{}
	s.serving.Add(1)
	s.mu.Unlock()

	c.serve()

	s.mu.Lock()
	delete(s.connections, c)
	s.mu.Unlock()
	s.serving.Done()
}

// Dial connects a client in the same process, with no socket in between.
func (s *Server) Dial(context.Context) (Conn, error) {
	near, far := loopback()
	go s.Serve(far)
	return near, nil
}

// Close ends every session and refuses new ones. Clients then reconnect elsewhere, or later.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	for c := range s.connections {
		c.close()
	}
	s.mu.Unlock()
	s.serving.Wait()
}
