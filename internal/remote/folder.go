// Package remote is how a command finds a running server and calls its admin
// endpoints. A server announces itself in its data folder, so whoever may read
// the data may administer it.
package remote

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	// Prefix is the path under which a server offers its admin endpoints.
	Prefix = "/api/admin/"
	// TokenVariable is the environment variable that holds an admin token.
	TokenVariable = "EDDY_ADMIN_TOKEN"
	// TokenFile holds the token that lasts across restarts.
	TokenFile = "admin.token"
	// serverFile holds a Server while one runs.
	serverFile = "server.json"
)

// LastingToken returns the token of a data folder, and makes one if there is none.
func LastingToken(dir string) (string, error) {
	path := filepath.Join(dir, TokenFile)
	text, err := os.ReadFile(path)
	if token := strings.TrimSpace(string(text)); token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token := rand.Text()
	return token, writePrivate(path, []byte(token+"\n"))
}

// Announce lets Find find s, until withdraw is called. A killed server's
// announcement stays, and another program may take its address, so s.Token must
// be one that dies with the process.
func Announce(dir string, s Server) (withdraw func() error, err error) {
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, serverFile)
	return func() error { return os.Remove(path) }, writePrivate(path, text)
}

// Find returns the server that announced itself in dir, or ErrNotRunning.
func Find(dir string) (s Server, err error) {
	text, err := os.ReadFile(filepath.Join(dir, serverFile))
	if errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("%w on the data folder %q; start one, or name another with --data or --url", ErrNotRunning, dir)
	}
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err != nil {
		return s, fmt.Errorf("finding the server of %q: %w", dir, err)
	}
	return s, nil
}

// writePrivate replaces a file at once, with one that only its owner can read.
func writePrivate(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".tmp-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
