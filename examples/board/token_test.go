package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTokensNeedTheKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	var u user
	u.ID = "someone"
	issued, err := newSigner(path).issue(u)
	if err != nil {
		t.Fatal(err)
	}
	restarted := newSigner(path)
	if who, expiry, err := restarted.verify(t.Context(), issued.Token); err != nil || who.Subject != "someone" || !expiry.After(time.Now()) {
		t.Errorf("after a restart: got %v until %v, %v", who, expiry, err)
	}
	unsigned := issued.Token[:strings.LastIndex(issued.Token, ".")+1]
	for _, token := range []string{"", "junk", unsigned} {
		if who, _, err := restarted.verify(t.Context(), token); err == nil {
			t.Errorf("token %q passed as %v", token, who)
		}
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if who, _, err := newSigner(path).verify(t.Context(), issued.Token); err == nil {
		t.Errorf("under a new key, the token passed as %v", who)
	}
}
