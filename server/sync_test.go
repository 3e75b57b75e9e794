package server_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eddy/eddy/internal/wire"
	"github.com/eddy/eddy/server"
)

func TestMessagesTakeEffectInOrder(t *testing.T) {
	bubble(t, server.Options{}, func(_ *testing.T, s *site) {
		p := s.dial(stock)
		p.send(call("Mutation", "a", "gated", `{"text":"1"}`), call("Mutation", "b", "add", `{"text":"2"}`))
		p.subscribe(1, "texts")
		p.expect("")
		s.gate <- struct{}{}
		if got := p.take(); !strings.HasPrefix(got, `a "1"`) || !strings.HasSuffix(got, `b "2"; step 1=["1","2"]`) {
			t.Fatal(got)
		}
	})
}

func TestResponseComesFirstAndAStepReachesIt(t *testing.T) {
	for _, connect := range []string{stock, extended} {
		bubble(t, server.Options{}, func(t *testing.T, s *site) {
			p := s.dial(connect)
			p.subscribe(1, "list")
			p.expect("step 1=[]")
			for _, c := range [][2]string{
				{stamped("add", 0), `0 "0"; step 1=1 rows`},
				{stamped("add", 0), `0 replayed "0"; step`},
				{call("Mutation", "a", "who", "{}"), `a ""; step`},
			} {
				p.send(c[0])
				if p.expect(c[1]); p.last[0].TS <= 0 || p.mirror.Version.TS < p.last[0].TS {
					t.Fatalf("the step is at %d, and the response at %d", p.mirror.Version.TS, p.last[0].TS)
				}
			}
			p.neverSaw("null")
			p.neverSaw("false")
		})
	}
}

func TestFailuresHaveACodeAndNoSecret(t *testing.T) {
	bubble(t, server.Options{}, func(_ *testing.T, s *site) {
		p := s.dial(stock)
		for _, c := range [][3]string{
			{"Mutation", "broken", "INTERNAL"}, {"Mutation", "refuse", "NO"}, {"Mutation", "hidden", "FUNCTION_NOT_FOUND"},
			{"Mutation", "texts", "FUNCTION_NOT_FOUND"}, {"Action", "add", "FUNCTION_NOT_FOUND"},
		} {
			p.send(call(c[0], "a", c[1], "{}"))
			p.expect("a " + c[2])
		}
		p.subscribe(1, "add")
		p.expect("step 1=FUNCTION_NOT_FOUND")
		p.saw(`"data":7`)
		p.neverSaw("secret")
	})
}

func TestUnchangedNeedsTheCurrentHash(t *testing.T) {
	bubble(t, server.Options{}, func(_ *testing.T, s *site) {
		s.write("", "a")
		p := s.dial(stock)
		p.subscribe(1, "list")
		p.expect("step 1=1 rows")
		p.saw(`"reset"`)
		p.modify(p.mirror.Resync())
		p.expect("step 1=1 rows")
		p.saw("QueryUnchanged")

		back := s.dial(stock)
		s.write("", "b")
		back.mirror = p.mirror
		back.modify(back.mirror.Reconnect())
		back.expect("step 1=2 rows")
		back.send(fmt.Sprintf(`{"type":"ModifyQuerySet","add":[{"queryId":1,"udfPath":"list","args":{},"sinceTs":%d}],"remove":[]}`, back.mirror.Version.TS))
		back.expect("step 1=2 rows")
		back.neverSaw("QueryUnchanged")
	})
}

func TestDiffsWaitForTheFlagAndBeginWithAReset(t *testing.T) {
	bubble(t, server.Options{}, func(_ *testing.T, s *site) {
		s.write("", "a")
		p := s.dial(`{"type":"SetAdminAuth","key":"k"}`)
		p.subscribe(1, "list")
		p.expect("step 1=1 rows")
		p.neverSaw("QueryDiff")
		p.send(stock)
		p.expect("")
		s.write("", "b")
		p.expect("step 1=2 rows")
		p.saw(`"reset"`)
	})
}

func TestMalformedMessageCostsItsOwnConnection(t *testing.T) {
	bubble(t, server.Options{}, func(_ *testing.T, s *site) {
		other := s.dial(extended)
		for _, message := range []string{"", "[]", `{"type":"What"}`, `{"type":"Mutation","seq":"x"}`, `{"type":"SetAuth","token":1}`} {
			p := s.dial(message)
			p.expect("FatalError PROTOCOL; closed")
		}
		other.subscribe(1, "texts")
		other.expect("step 1=[]")
	})
}

func TestMutationAppliesOnceAcrossARefreshedToken(t *testing.T) {
	bubble(t, server.Options{}, func(_ *testing.T, s *site) {
		p := s.dial(extended)
		p.send(setAuth("ann 1h"), stamped("gated", 0))
		p.expect("signed in ann")
		_ = p.conn.Close()
		s.gate <- struct{}{}
		synctest.Wait()

		p = s.dial(extended)
		p.send(setAuth("ann 2h"), stamped("gated", 0))
		p.expect(`signed in ann; 0 replayed "0"; step`)
		p.subscribe(1, "texts")
		p.expect(`step 1=["0"]`)

		p = s.dial(extended)
		p.send(setAuth("bob"), stamped("who", 0))
		p.expect(`signed in bob; 0 "bob"; step`)
	})
}

func TestConcurrentDuplicateReplays(t *testing.T) {
	bubble(t, server.Options{}, func(_ *testing.T, s *site) {
		slow, quick := s.dial(extended), s.dial(extended)
		slow.send(stamped("gated", 0))
		slow.expect("")
		quick.send(stamped("add", 0))
		quick.expect(`0 "0"; step`)
		s.gate <- struct{}{}
		slow.expect(`0 replayed "0"; step`)
		slow.subscribe(1, "texts")
		slow.expect(`step 1=["0"]`)
	})
}

func TestHandshakeGivesVerdictsAndRaisesTheFloor(t *testing.T) {
	bubble(t, server.Options{}, func(_ *testing.T, s *site) {
		p := s.dial(stock)
		p.send(stamped("add", 0), stamped("add", 2), stamped("refuse", 3), strings.Replace(stamped("big", 4), "{}", "70000", 1))
		p.take()

		p = s.dial(stock)
		handshake := `{"type":"Connect","held":[{"clientId":"c","seq":0},{"clientId":"c","seq":2},{"clientId":"c","seq":3},` +
			`{"clientId":"c","seq":4},{"clientId":"c","seq":9}],"ackedThrough":[{"clientId":"c","seq":1}]}`
		p.send(handshake, handshake, stamped("refuse", 3), stamped("add", 1))
		rest := ` 2=applied"2" 3=failedNO 4=applied 9=unknown; `
		p.expect(`verdicts 0=applied"0"` + rest + `verdicts 0=staleSTALE_CLIENT` + rest + "3 NO; 1 STALE_CLIENT")
		p.saw(`"known":true`)
		p.saw(`"success":false,"error":"not today","code":"NO","data":7`)
		p.send(stamped("big", 4))
		p.expect("4 replayed; step")
		p.saw(`"success":true,"valueMissing":true`)
		p.send(`{"type":"Connect","held":[]}`)
		p.expect("verdicts")
		p.saw(`"results":[]`)
	})
}

// responses leaves out the steps, of which there may be more or fewer.
func (p *peer) responses(want string) {
	p.t.Helper()
	if got := strings.ReplaceAll(p.take(), "; step", ""); got != want {
		p.t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func batch(entries ...string) string {
	return `{"type":"MutationBatch","entries":[` + strings.Join(entries, ",") + `]}`
}

func TestBatchGoesOnAfterATerminalFailureAndStopsAtATransientOne(t *testing.T) {
	for _, connect := range []string{stock, extended} {
		bubble(t, server.Options{}, func(_ *testing.T, s *site) {
			p, rest := s.dial(connect), []string{stamped("flaky", 2), stamped("add", 3), call("Mutation", "x", "add", `{"text":"x"}`)}
			s.hang.Store(true)
			p.send(batch(append([]string{stamped("broken", 0), stamped("add", 1)}, rest...)...))
			time.Sleep(40 * time.Second)
			p.responses(`0 INTERNAL; 1 "1"; 2 later`)
			s.hang.Store(false)
			p.send(batch(rest...))
			p.responses(`2 "2"; 3 "3"; x "x"`)
			p.subscribe(1, "texts")
			p.expect(`step 1=["1","2","3","x"]`)
		})
	}
}

func TestNoMutationOvertakesOneThatMustBeSentAgain(t *testing.T) {
	bubble(t, server.Options{}, func(_ *testing.T, s *site) {
		p := s.dial(extended)
		p.send(setAuth("bad"), stamped("add", 0), setAuth("ann"), stamped("add", 1))
		if got := p.take(); strings.Count(got, "later") != 2 {
			t.Fatal(got)
		}
		p.send(stamped("add", 0), stamped("add", 1))
		p.responses(`0 "0"; 1 "1"`)
	})
}

func TestActionsRunSideBySideAndEndWithTheirConnection(t *testing.T) {
	bubble(t, server.Options{Limits: server.Limits{PendingCalls: 2}}, func(t *testing.T, s *site) {
		p := s.dial(stock)
		p.send(call("Action", "a", "act", "{}"), call("Action", "a", "act", "{}"), call("Action", "b", "act", "{}"))
		p.expect("b OVERLOADED")
		p.saw("Limits.PendingCalls")
		p.send(call("Mutation", "c", "who", "{}"))
		p.expect(`c ""; step`)
		s.gate <- struct{}{}
		p.expect(`a "acted"`)
		_ = p.conn.Close()
		if synctest.Wait(); s.cancelled.Load() != 1 {
			t.Fatal("the other action was not cancelled")
		}
	})
}

func TestShutdownAnswersWhatHasBegun(t *testing.T) {
	bubble(t, server.Options{}, func(t *testing.T, s *site) {
		busy, idle := s.dial(extended), s.dial(extended)
		busy.send(stamped("gated", 0))
		busy.expect("")
		done := make(chan error)
		go func() { done <- s.Shutdown(context.WithoutCancel(t.Context())) }()
		idle.expect("closed")
		if _, err := s.Dial(t.Context()); err == nil {
			t.Fatal("a session began")
		}
		busy.send(stamped("add", 1))
		busy.expect("")
		s.gate <- struct{}{}
		busy.responses(`0 "0"; closed`)
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	})
}

func TestShutdownGivesUpOnAStalledReader(t *testing.T) {
	bubble(t, server.Options{}, func(t *testing.T, s *site) {
		s.stalled(extended).subscribe(1, "texts")
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if s.Shutdown(ctx) == nil {
			t.Fatal("Shutdown did not say that it gave up")
		}
	})
}

func FuzzMessages(f *testing.F) {
	add := `{"type":"ModifyQuerySet","add":[{"queryId":1,"udfPath":"list","args":{},"pin":"x","resultHash":""}],"remove":[1,2]}`
	for _, seed := range []string{
		extended + "\n" + add + "\n" + add, setAuth("ann") + "\n" + stamped("add", -1), batch(stamped("add", 1), "{}"),
		`{"type":"Connect","held":[{"seq":-1}],"ackedThrough":[{"clientId":"c","seq":9007199254740992}]}`,
		`{"type":"Listen","topics":["a","a"]}` + "\n" + `{"type":"EphemeralPublish","topic":"a","event":{"$bytes":"!"}}`,
		`{"type":"Action"}`, `{"type":"Mutation","requestId":"\ud800"}`, `{"type":`, strings.Repeat("[", 20000),
	} {
		f.Add(seed)
	}
	s := newSite(f, server.Options{MayBroadcast: everyone, MayListen: everyone})
	f.Fuzz(func(t *testing.T, text string) {
		conn, err := s.Dial(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		go func() {
			for message := range strings.SplitSeq(text+"\nthe end", "\n") {
				_ = conn.Write([]byte(message))
			}
		}()
		var last *wire.ServerMessage
		for err == nil {
			err = conn.Read(func(text []byte) {
				if last, err = wire.Parse[wire.ServerMessage](text); err != nil {
					t.Fatalf("the server sent %q: %v", text, err)
				}
			})
		}
		if last == nil || last.Type != wire.TypeFatalError {
			t.Fatalf("the last message was %+v", last)
		}
	})
}
