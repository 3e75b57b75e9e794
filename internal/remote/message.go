package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// The functions that eddysql.Console declares.
const (
	SQLQuery    = "eddy:sql"
	SQLMutation = "eddy:sql-write"
)

// Statement is the arguments of SQLQuery and SQLMutation.
type Statement struct {
	SQL string `json:"sql"`
}

// Call is the body of a request to run, watch or explain.
type Call struct {
	Path string          `json:"path"`
	Args json.RawMessage `json:"args,omitempty"`
	// As is the caller, if it is not the system. With no subject it is anonymous.
	As *Identity `json:"as,omitempty"`
}

// Identity is a caller to act as.
type Identity struct {
	Subject string         `json:"subject"`
	Claims  map[string]any `json:"claims,omitempty"`
}

// Result is a function's value, or a watched query's value or failure.
type Result struct {
	Value json.RawMessage `json:"value,omitempty"`
	*Failure
}

// Entry is one line of a server's log.
type Entry struct {
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Message string    `json:"message"`
	Fields  []Field   `json:"fields,omitempty"`
	Commit  *Commit   `json:"commit,omitempty"`
}

// Field is one attribute of an Entry.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Commit is what a group of commits did to one table. See live.Counts.
type Commit struct {
	TS      int64  `json:"ts,string"`
	Table   string `json:"table"`
	Inserts int    `json:"inserts"`
	Updates int    `json:"updates"`
	Deletes int    `json:"deletes"`
	Counts
}

// Counts is live.Counts as it is sent.
type Counts struct {
	Matched    int `json:"matched"`
	Skipped    int `json:"skipped"`
	Diffed     int `json:"diffed"`
	Rerun      int `json:"rerun"`
	Suppressed int `json:"suppressed"`
}

func (s Server) post(ctx context.Context, endpoint string, request any) (io.ReadCloser, error) {
	text, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	return s.Do(ctx, http.MethodPost, endpoint, bytes.NewReader(text))
}

// Ask posts a request to an endpoint, and returns its answer.
func Ask[T any](ctx context.Context, s Server, endpoint string, request any) (answer T, err error) {
	body, err := s.post(ctx, endpoint, request)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&answer)
	return answer, err
}

// ErrInterrupted says that the server went away during a stream.
var ErrInterrupted = errors.New("the server closed the connection")

// Follow posts a request to an endpoint that streams events, and visits each. It
// returns once visit fails, ctx ends, or with ErrInterrupted the stream does.
func Follow[T any](ctx context.Context, s Server, endpoint string, request any, visit func(T) error) error {
	body, err := s.post(ctx, endpoint, request)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadBytes('\n')
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return ErrInterrupted
		}
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			var event T
			if err := json.Unmarshal(data, &event); err != nil {
				return fmt.Errorf("reading %s: %w", endpoint, err)
			}
			if err := visit(event); err != nil {
				return err
			}
		}
	}
}

// LogRequest is the body of a request for the log.
type LogRequest struct {
	// Tail is how many of the past entries come first.
	Tail int `json:"tail"`
	// NoCommits leaves out the entries on commits.
	NoCommits bool `json:"noCommits"`
}
