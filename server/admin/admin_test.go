package admin_test

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/remote"
	"github.com/eddy/eddy/server/admin"
)

func hasCode(err error, code string) bool { return errors.Is(err, &eddytype.Error{Code: code}) }

func TestEveryEndpointNeedsTheToken(t *testing.T) {
	f := start(t, "", admin.Options{})
	for _, endpoint := range []string{
		"POST run", "POST watch", "POST explain", "POST logs", "POST logs/follow", "POST state", "POST rows", "POST token",
		"GET backup", "GET metrics", "GET pprof/heap",
	} {
		method, path, _ := strings.Cut(endpoint, " ")
		for _, token := range []string{"", "wrong", f.Token[1:]} {
			_, err := remote.Server{URL: f.URL, Token: token}.Do(t.Context(), method, path+"?token="+f.Token, strings.NewReader("{}"))
			if !hasCode(err, eddytype.CodeUnauthenticated) {
				t.Errorf("%s with the token %q: %v", endpoint, token, err)
			}
		}
	}
	if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest("GET", "/debug/pprof/", nil)); pattern != "" {
		t.Error("the profiles are on the default mux")
	}
}

func TestTheTokenIsMadeOnceAndKeptPrivate(t *testing.T) {
	dir := t.TempDir()
	first := start(t, dir, admin.Options{})
	first.check(first.db.Close())
	f := start(t, dir, admin.Options{})
	f.equal("the token after a restart", f.Token, first.Token)
	info, err := os.Stat(filepath.Join(dir, remote.TokenFile))
	f.check(err)
	if runtime.GOOS != "windows" {
		f.equal("mode", info.Mode().Perm(), os.FileMode(0o600))
	}

	t.Setenv(remote.TokenVariable, "one from the environment")
	h, err := admin.New(f.db, admin.Options{})
	f.check(err)
	f.equal("token", h.Token(), "one from the environment")
	if _, err := admin.New(f.db, admin.Options{Token: "short"}); err == nil {
		t.Error("a short token was taken")
	}
}

func TestAnAnnouncementServesOnlyItsOwnServer(t *testing.T) {
	dir := t.TempDir()
	f := start(t, dir, admin.Options{})
	web := httptest.NewTLSServer(f.handler)
	defer web.Close()
	everywhere := &net.TCPAddr{IP: net.IPv6unspecified, Port: web.Listener.Addr().(*net.TCPAddr).Port}
	withdraw, err := f.handler.AnnounceTLS(everywhere, web.TLS.Certificates[0])
	f.check(err)
	found, err := remote.Find(dir)
	f.check(err)
	f.equal("URL", found.URL, web.URL)
	token, err := remote.Ask[string](t.Context(), found, "token", nil)
	f.check(err)
	f.equal("lasting token", token, f.Token)

	other := found
	other.Certificate = []byte("another")
	if _, err := remote.Ask[string](t.Context(), other, "token", nil); err == nil {
		t.Error("another certificate was accepted")
	}
	f.check(withdraw())
	if _, err := remote.Find(dir); !errors.Is(err, remote.ErrNotRunning) {
		t.Errorf("after the withdrawal: %v", err)
	}
	f.check(f.db.Close())
	next := start(t, dir, admin.Options{})
	if _, err := remote.Ask[string](t.Context(), remote.Server{URL: next.URL, Token: found.Token}, "token", nil); !hasCode(err, eddytype.CodeUnauthenticated) {
		t.Errorf("the announced token of an earlier server: %v", err)
	}
}

func TestRun(t *testing.T) {
	f := start(t, "", admin.Options{})
	for as, want := range map[*remote.Identity]string{
		nil: `"System":true`,
		{}:  `"Subject":"","Claims":{},"System":false`,
		{Subject: "ann", Claims: map[string]any{"role": "editor"}}: `"Subject":"ann","Claims":{"role":"editor"},"System":false`,
	} {
		if got := ask[remote.Result](f, "run", remote.Call{Path: "whoami", As: as}).Value; !strings.Contains(string(got), want) {
			t.Errorf("as %v: got %s, want %s", as, got, want)
		}
	}
	for _, c := range []struct{ name, args, code, text string }{
		{"break", `{}`, eddytype.CodeInternal, "the cause"},
		{"nothing", `{}`, eddytype.CodeFunctionNotFound, "nothing"},
		{"vote", `{"id": 1}`, eddytype.CodeInvalidArguments, "id"},
	} {
		if _, err := f.try(c.name, c.args); !hasCode(err, c.code) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

func TestAWatchRecoversAndEndsWithTheHandler(t *testing.T) {
	f := start(t, "", admin.Options{})
	results := follow[remote.Result](f, "watch", remote.Call{Path: "first"})
	f.equal("first result", (<-results).Code, eddytype.CodeNotFound)
	f.run("add", `{"room": "a", "text": "<b>\n", "votes": 0}`)
	f.equal("second result", string((<-results).Value), `"<b>\n"`)
	f.handler.Close()
	if result, open := <-results; open {
		t.Errorf("after Close: %+v", result)
	}
}

func TestMetricsAndProfiles(t *testing.T) {
	f := start(t, "", admin.Options{Connections: func() int { return 7 }})
	results := f.watch("texts")
	f.run("add", `{"room": "a", "text": "x", "votes": 0}`)
	<-results
	_, _ = f.try("break", `{}`)
	metrics := f.get("metrics")
	for _, want := range []string{
		"eddy_commits_total 1", "eddy_rows_written_total 1", "eddy_commit_seconds_count 1", "eddy_connections 7", "eddy_subscriptions 1",
		"eddy_writable 1", "eddy_job_lag_seconds 0", `eddy_function_seconds_count{function="add",kind="mutation"} 1`,
		`eddy_function_errors_total{function="break"} 1`, `eddy_live_updates_total{outcome="diffed"} 1`, `eddy_live_updates_total{outcome="skipped"} 0`,
	} {
		if !strings.Contains(metrics, "\n"+want+"\n") {
			t.Errorf("no line %s", want)
		}
	}
	f.equal("goroutines listed", strings.HasPrefix(f.get("pprof/goroutine?debug=1"), "goroutine profile:"), true)
	f.equal("CPU profile in gzip", strings.HasPrefix(f.get("pprof/profile?seconds=0.01"), "\x1f\x8b"), true)
	for _, bad := range []string{"pprof/nothing", "pprof/profile?seconds=NaN", "pprof/trace?seconds=9999"} {
		if _, err := f.Do(t.Context(), "GET", bad, nil); err == nil {
			t.Errorf("%s succeeded", bad)
		}
	}
}
