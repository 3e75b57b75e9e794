package main

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/eddy/eddy"
)

type credentials struct {
	Name     string `json:"name"`
	Password string `json:"password"`
}

type session struct {
	User  user   `json:"user"`
	Token string `json:"token"`
}

// account is a user with their login. It never leaves the server.
type account struct {
	User  user
	Login login
}

// An account takes so many wrong passwords in a period.
const (
	maxAttempts   = 10
	attemptPeriod = 15 * time.Minute
)

var system = eddy.Identity{System: true}

func hashPassword(password string, salt []byte) ([]byte, error) {
	return pbkdf2.Key(sha256.New, password, salt, 600_000, sha256.Size)
}

func normalName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Signing up and in are actions: hashing is slow, and a client keeps no action,
// so no password in its outbox.
func (s *schema) declareAuth(app *eddy.App, tokens signer) {
	create := eddy.Mutation(app, "auth:create", s.createAccount, eddy.Internal)
	attempt := eddy.Mutation(app, "auth:attempt", s.countAttempt, eddy.Internal)
	succeed := eddy.Mutation(app, "auth:succeed", func(tx *eddy.Writer, id eddy.ID[login]) (eddy.None, error) {
		return eddy.None{}, s.logins.Update(tx, id, func(l *login) { l.Attempts = 0 })
	}, eddy.Internal)

	eddy.Action(app, "auth:signUp", func(a *eddy.Actor, c credentials) (session, error) {
		if utf8.RuneCountInString(c.Password) < 8 {
			return session{}, eddy.Errorf("WEAK_PASSWORD", "a password takes at least 8 characters")
		}
		salt := []byte(rand.Text())
		hash, err := hashPassword(c.Password, salt)
		if err != nil {
			return session{}, err
		}
		u, err := create.Call(a.Context(), a.DB().As(system), account{user{Name: normalName(c.Name)}, login{Salt: salt, Hash: hash}})
		if err != nil {
			return session{}, err
		}
		return tokens.issue(u)
	}, eddy.Public)

	eddy.Action(app, "auth:signIn", func(a *eddy.Actor, c credentials) (session, error) {
		found, err := attempt.Call(a.Context(), a.DB().As(system), normalName(c.Name))
		if err != nil && !errors.Is(err, eddy.ErrNotFound) {
			return session{}, err
		}
		hash, err := hashPassword(c.Password, found.Login.Salt)
		if err != nil {
			return session{}, err
		}
		if subtle.ConstantTimeCompare(hash, found.Login.Hash) != 1 {
			return session{}, eddy.Errorf("WRONG_PASSWORD", "wrong username or password")
		}
		if _, err := succeed.Call(a.Context(), a.DB().As(system), found.Login.ID); err != nil {
			return session{}, err
		}
		return tokens.issue(found.User)
	}, eddy.Public)
}

func (s *schema) createAccount(tx *eddy.Writer, a account) (_ user, err error) {
	a.Login.User, err = s.users.Insert(tx, a.User)
	if errors.Is(err, eddy.ErrNotUnique) {
		return user{}, eddy.Errorf("NAME_TAKEN", "the username %s is taken", a.User.Name)
	} else if err != nil {
		return user{}, err
	}
	if _, err := s.logins.Insert(tx, a.Login); err != nil {
		return user{}, err
	}
	if err := s.addSampleBoard(tx, a.Login.User); err != nil {
		return user{}, err
	}
	return s.users.Get(tx, a.Login.User)
}

// countAttempt comes before the password is looked at, so that guesses which are
// sent all at once count too.
func (s *schema) countAttempt(tx *eddy.Writer, name string) (a account, err error) {
	if a.User, err = s.usersByName.Eq(name).First(tx); err != nil {
		return a, err
	}
	if a.Login, err = s.loginsByUser.Eq(a.User.ID).First(tx); err != nil {
		return a, err
	}
	if a.Login.Attempts == 0 || tx.Passed(a.Login.Until) {
		a.Login.Attempts, a.Login.Until = 0, time.Now().Add(attemptPeriod)
	}
	if a.Login.Attempts++; a.Login.Attempts > maxAttempts {
		return a, eddy.Errorf("TOO_MANY_ATTEMPTS", "too many wrong passwords; try again in %d min", time.Until(a.Login.Until)/time.Minute+1)
	}
	return a, s.logins.Replace(tx, a.Login.ID, a.Login)
}
