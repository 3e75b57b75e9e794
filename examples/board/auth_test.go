package main

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/eddytest"
)

func TestAttemptsToSignInAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app := eddy.New()
		s := newSchema(app)
		create, attempt := eddy.Mutation(app, "create", s.createAccount), eddy.Mutation(app, "attempt", s.countAttempt)
		db := eddytest.Open(t, app)
		for _, name := range []string{"ann", "bob"} {
			eddytest.Call(t, db, create, account{User: user{Name: name}})
		}
		for range 2 {
			for range maxAttempts {
				eddytest.Call(t, db, attempt, "ann")
			}
			time.Sleep(attemptPeriod - time.Second)
			if _, err := attempt.Call(t.Context(), db, "ann"); !errors.Is(err, &eddy.Error{Code: "TOO_MANY_ATTEMPTS"}) {
				t.Fatalf("one attempt too many: got %v", err)
			}
			eddytest.Call(t, db, attempt, "bob")
			time.Sleep(time.Second)
		}
	})
}
