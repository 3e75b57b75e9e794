package server_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gobwas/ws"

	"github.com/eddy/eddy/server"
)

// foreign returns a stalled client on a Conn that is not known to be in process, and cannot stream.
func (s *site) foreign() *peer {
	near, far := server.Loopback()
	go func() { _ = s.Serve(struct{ server.Conn }{far}) }()
	p := &peer{t: s.t, conn: near, in: make(chan string, 16)}
	p.send(extended)
	return p
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestStalledReadersHoldNoCopyOfTheirResults(t *testing.T) {
	bubble(t, server.Options{}, func(t *testing.T, s *site) {
		for range 20 {
			s.write("", strings.Repeat("x", 100<<10))
		}
		healthy := s.dial(extended)
		healthy.subscribe(1, "list")
		healthy.expect("step 1=20 rows")
		before := liveHeap()
		var stalled []*peer
		for i := range 40 {
			stalled = append(stalled, s.stalled([]string{extended, stock}[i%2]))
			stalled[i].subscribe(1, "list")
		}
		synctest.Wait()
		if grown := liveHeap() - before; grown > 10<<20 {
			t.Errorf("40 readers of 2 MB hold %d MB", grown>>20)
		}
		for _, p := range stalled[:2] {
			p.read().expect("step 1=20 rows")
		}
	})
}

func TestBacklogClosesStalledReadersAndDelaysNobodyElse(t *testing.T) {
	bubble(t, server.Options{Limits: server.Limits{BacklogBytes: 256 << 10}}, func(t *testing.T, s *site) {
		s.write("", strings.Repeat("x", 200<<10))
		var stalled []*peer
		for range 10 {
			p := s.stalled(extended)
			p.send(call("Mutation", "a", "big", "200000"))
			stalled = append(stalled, p)
		}
		synctest.Wait()

		// No time passes here.
		healthy, custom := s.dial(extended), s.foreign().read()
		healthy.subscribe(1, "list")
		healthy.expect("step 1=1 rows")
		custom.subscribe(1, "me")
		custom.expect(`step 1=""`)
		// Only a large copy waits for room.
		custom.subscribe(2, "list")
		custom.expect("")

		time.Sleep(2 * time.Second)
		custom.expect("step 2=1 rows")
		open := 0
		for _, p := range stalled {
			if p.read().take() != "closed" {
				open++
			}
		}
		if open < 1 || open > 2 {
			t.Fatalf("%d stalled readers were kept, and there is room for 2", open)
		}
	})
}

// tight has room for two messages of the largest size.
var tight = server.Options{Limits: server.Limits{MessageBytes: 256 << 10, PendingBytes: 1}}

func noteOf(size int) string { return fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", size)) }

// halfUpload is a call over HTTP whose body stops short, until its read deadline is set to now.
type halfUpload struct {
	*httptest.ResponseRecorder
	body *io.PipeWriter
}

func (u halfUpload) SetReadDeadline(t time.Time) error {
	if t.Equal(time.Now()) {
		u.body.CloseWithError(http.ErrHandlerTimeout)
	}
	return nil
}

func (s *site) startUpload(text string) halfUpload {
	r, w := io.Pipe()
	u := halfUpload{httptest.NewRecorder(), w}
	go func() {
		s.ServeHTTP(u, httptest.NewRequest(http.MethodPost, "/api/run", r))
		_ = r.Close()
	}()
	_, _ = io.WriteString(w, text) // the recorder has the outcome
	return u
}

func (u halfUpload) finish() int {
	_, _ = io.WriteString(u.body, "}")
	_ = u.body.Close()
	synctest.Wait()
	return u.Code
}

func TestUploadsShareOneBound(t *testing.T) {
	bubble(t, tight, func(t *testing.T, s *site) {
		large := `{"path":"add","args":` + noteOf(250<<10)
		want := func(got, want int) {
			t.Helper()
			if got != want {
				t.Fatalf("got the status %d, want %d", got, want)
			}
		}
		first, second := s.startUpload(large), s.startUpload(large)
		want(s.startUpload(large).finish(), http.StatusTooManyRequests)
		want(s.startUpload(`{"path":"me"`).finish(), http.StatusOK)
		want(second.finish(), http.StatusOK)

		time.Sleep(time.Second)
		second = s.startUpload(large)
		want(s.startUpload(large).finish(), http.StatusOK)
		want(first.finish(), http.StatusBadRequest)
		want(second.finish(), http.StatusOK)
		want(s.Load(), 0)
	})
}

func TestUnansweredCallsShareThatBound(t *testing.T) {
	bubble(t, tight, func(t *testing.T, s *site) {
		// A call counts for as long as it runs, also once its client has gone.
		for range 3 {
			p := s.dial(extended)
			p.send(call("Mutation", "a", "gated", noteOf(200<<10)))
			synctest.Wait()
			_ = p.conn.Close()
		}
		p, sent := s.dial(extended), make(chan error, 1)
		p.send(call("Action", "a", "act", noteOf(40<<10)), call("Mutation", "b", "who", "{}"))
		p.take()
		p.saw("Limits.PendingBytes")
		p.saw(`"requestId":"b","success":true`)

		p.send(call("Mutation", "c", "gated", noteOf(40<<10)))
		go func() { sent <- p.conn.Write([]byte(call("Mutation", "d", "who", "{}"))) }()
		if p.expect(""); len(sent) > 0 {
			t.Fatal("a client with a large call under way was read from")
		}
		close(s.gate)
		p.take()
		if p.saw(`"requestId":"d"`); s.Load() != 0 {
			t.Fatalf("%d bytes still count", s.Load())
		}
	})
}

func TestEveryTransportIsRefusedOverThatBound(t *testing.T) {
	w := newWeb(t, tight)
	defer close(w.gate)
	for range 3 {
		w.dial(extended).send(call("Mutation", "a", "gated", noteOf(200<<10)))
	}
	for w.Load() < 600<<10 {
		runtime.Gosched()
	}
	large := call("Mutation", "a", "add", noteOf(100<<10))

	conn := w.socket()
	exchange(t, conn, call("Mutation", "a", "refuse", "{}"), ws.OpText, "not today")
	exchange(t, conn, large, ws.OpText, `"code":"OVERLOADED"`)

	// A FatalError would stop a Convex client for good.
	convex, _, _, err := ws.Dial(t.Context(), "ws"+strings.TrimPrefix(w.http.URL, "http")+"/api/1.48.0/sync")
	if err != nil {
		t.Fatal(err)
	}
	defer convex.Close()
	exchange(t, convex, large, ws.OpClose, "")

	stream := w.do("GET", "/api/sync", "", "Accept", "text/event-stream")
	secret, _ := stream.event("connection").Member("connection").Text()
	w.do("POST", "/api/sync/"+secret, large).is(http.StatusTooManyRequests, "Limits.PendingBytes")
}
