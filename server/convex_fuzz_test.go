package server_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/eddy/eddy/internal/wire"
	"github.com/eddy/eddy/server"
)

// FuzzConvexMessages checks that whatever a client sends, it gets only what the stock
// client can read: known types, Transitions that follow each other, and no result or error after an error.
func FuzzConvexMessages(f *testing.F) {
	const connect = `{"type":"Connect","sessionId":"s","connectionCount":1,"maxObservedTimestamp":"KQAAAAAAAAA="}`
	const set = `{"type":"ModifyQuerySet","baseVersion":0,"newVersion":1,"modifications":[`
	for _, seed := range [][]string{
		{connect, authenticate(0, "ann"), set + added(0, "mine", "{}") + "]}", requested("Mutation", 0, "who", "{}")},
		{set + added(0, "list.js:default", `{"paginationOpts":{"numItems":2,"cursor":null,"endCursor":"x"}}`) + `,{"type":"Remove","queryId":0}]}`},
		{set + `{"type":"Add","queryId":1,"udfPath":"texts","args":{},"journal":"j","componentPath":""}]}`, requested("Action", 1, "refuse", "{}")},
		{`{"type":"Authenticate","tokenType":"None"}`, `{"type":"Event"}`, requested("Mutation", -1, "refuse", `{"é":1}`), authenticate(1, "bad")},
	} {
		f.Add(strings.Join(seed, "\n"))
	}
	s := newSite(f, server.Options{})
	close(s.gate)
	f.Fuzz(func(t *testing.T, text string) {
		conn, err := s.DialConvex()
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		const lastID = 1<<53 - 1
		go func() {
			for message := range strings.SplitSeq(text+"\n"+requested("Mutation", lastID, "who", "{}"), "\n") {
				_ = conn.Write([]byte(message))
			}
		}()
		var version convexVersion
		for over, answered := false, false; err == nil && !answered; {
			err = conn.Read(func(text []byte) {
				var m struct {
					Type                     string
					StartVersion, EndVersion convexVersion
					Modifications            []convexResult
					RequestID                int64
				}
				if err := json.Unmarshal(text, &m); err != nil || over && m.Type != wire.TypeActionResponse && m.Type != wire.TypePing {
					t.Fatalf("the server sent %q, with over=%t: %v", text, over, err)
				}
				switch m.Type {
				case wire.TypeTransition:
					end := m.EndVersion
					if m.StartVersion != version || end.TS < version.TS || end.QuerySet < version.QuerySet || end.Identity < version.Identity {
						t.Fatalf("%s does not follow %+v", text, version)
					}
					version = end
				case wire.TypeAuthError, wire.TypeFatalError:
					over = true
				case wire.TypeMutationResponse, wire.TypeActionResponse, wire.TypePing:
					answered = m.RequestID == lastID
				default:
					t.Fatalf("the server sent %s", text)
				}
			})
		}
	})
}
