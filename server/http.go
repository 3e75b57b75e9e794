package server

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/socket"
	"github.com/eddy/eddy/internal/value"
	"github.com/eddy/eddy/internal/wire"
)

func (s *Server) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	// Returning frees the HTTP server's buffers and this goroutine's grown stack.
	if conn, err := socket.Accept(w, r, s.opts.MessageBytes); err == nil {
		go s.Serve(conn)
	}
}

func isViolation(err error) bool { return errors.Is(err, socket.ErrTooLarge) }

func (s *Server) serveRun(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Path string     `json:"path"`
		Args value.JSON `json:"args"`
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(s.opts.MessageBytes)))
	if err != nil {
		fail(w, eddytype.Errorf(eddytype.CodeLimit, "the body is cut short, or over %d bytes; send less, or raise MessageBytes", s.opts.MessageBytes))
		return
	}
	if j, ok := value.Parse(body); !ok || (value.Decoder{}).Decode(j, &request) != nil || request.Path == "" {
		fail(w, eddytype.Errorf(eddytype.CodeInvalidArguments, `the body must be JSON of the form {"path": "name", "args": {}}`))
		return
	}
	result, err := s.engine.Run(r.Context(), "", request.Path, request.Args, s.engine.Anonymous)
	if err != nil {
		fail(w, err)
		return
	}
	reply(w, http.StatusOK, struct {
		Value     value.JSON `json:"value"`
		Committed bool       `json:"committed"`
		CommitTS  string     `json:"commitTs"`
	}{result.Value, result.Wrote, strconv.FormatInt(result.TS, 10)})
}

func (s *Server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	functions, tables, err := s.engine.Health()
	if err != nil {
		fail(w, eddytype.Errorf(eddytype.CodeUnavailable, "the database takes no writes; see the server's log"))
		return
	}
	reply(w, http.StatusOK, struct {
		Status    string `json:"status"`
		Functions int    `json:"functions"`
		Tables    int    `json:"tables"`
	}{"ok", functions, tables})
}

// statuses holds the codes whose status is not 400.
var statuses = map[string]int{
	eddytype.CodeUnauthenticated:  http.StatusUnauthorized,
	eddytype.CodeForbidden:        http.StatusForbidden,
	eddytype.CodeFunctionNotFound: http.StatusNotFound,
	eddytype.CodeNotFound:         http.StatusNotFound,
	eddytype.CodeNotUnique:        http.StatusConflict,
	eddytype.CodeRelation:         http.StatusConflict,
	eddytype.CodeOverloaded:       http.StatusTooManyRequests,
	eddytype.CodeInternal:         http.StatusInternalServerError,
	eddytype.CodeUnavailable:      http.StatusServiceUnavailable,
	eddytype.CodeTimeout:          http.StatusGatewayTimeout,
}

func fail(w http.ResponseWriter, err error) {
	failure := wire.FailureOf(err)
	reply(w, max(statuses[failure.Code], http.StatusBadRequest), failure)
}

func reply(w http.ResponseWriter, status int, body any) {
	text, err := value.Encode(body)
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, string(text)) // the client has gone
}
