package server

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/wire"
)

// bodyTime is how long a client has to send a request's body.
const bodyTime = time.Minute

// readUntil bounds the reading of a body. Where w has no deadlines, the HTTP server's own apply.
func readUntil(w http.ResponseWriter, deadline time.Time) {
	_ = http.NewResponseController(w).SetReadDeadline(deadline)
}

// readBody returns a call's body, within the limits.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	readUntil(w, time.Now().Add(bodyTime))
	upload := s.intake.begin(func() { readUntil(w, time.Now()) })
	text, err := io.ReadAll(io.TeeReader(http.MaxBytesReader(w, r.Body, int64(s.host.Limits.MessageBytes)), upload))
	if _ = upload.Close(); err != nil {
		return nil, s.badBody(err)
	}
	readUntil(w, time.Time{})
	return text, nil
}

// readLine returns one message of a body, or io.EOF after the last.
func (s *Server) readLine(body *bufio.Reader, upload *upload) (line []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		if part, err = body.ReadSlice('\n'); err == nil {
			part = part[:len(part)-1]
		}
		if limit := s.host.Limits.MessageBytes; len(line)+len(part) > limit {
			return nil, wire.TooLarge(limit)
		}
		if _, err := upload.Write(part); err != nil {
			return nil, err
		}
		line = append(line, part...)
	}
	if errors.Is(err, io.EOF) && len(line) > 0 {
		err = nil
	}
	return line, err
}

// badBody returns what a client is told of an error in reading its body.
func (s *Server) badBody(err error) error {
	if wire.FailureOf(err).Code == eddytype.CodeOverloaded {
		return err
	}
	return eddytype.Errorf(eddytype.CodeLimit,
		"the body is cut short, or has a message over %d bytes; send less, or raise Limits.MessageBytes", s.host.Limits.MessageBytes)
}
