//go:build unix

package eddypg_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/cli"
	"github.com/eddy/eddy/eddypg"
	"github.com/eddy/eddy/internal/pgtest"
)

// fleetVariable makes the test binary a node. It holds an application's name and a seed.
const fleetVariable = "EDDY_FLEET_APP"

var fleetApps = map[string]func(seed uint64) (*eddy.App, cli.Config){
	"registers": registersApp,
	"model":     modelApp,
}

func init() {
	var name string
	var seed uint64
	if _, err := fmt.Sscan(os.Getenv(fleetVariable), &name, &seed); err != nil {
		return
	}
	go func() { // A node ends with the test that holds its input, however that ends.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	app, config := fleetApps[name](seed)
	config.Postgres = eddypg.Fleet
	cli.Main(app, config)
	os.Exit(0)
}

// A fleetNode is an application's process, with its own way to Postgres.
type fleetNode struct {
	fleet *fleet
	name  string
	addr  string
	dir   string
	proxy *pgtest.Proxy
	// away keeps new clients from the node, as a load balancer would.
	away atomic.Bool

	process *os.Process
	killed  atomic.Bool
	exited  chan struct{}
}

func newFleetNode(f *fleet, name string) *fleetNode {
	addr, err := pgtest.FreeAddr()
	f.must(err)
	n := &fleetNode{fleet: f, name: name, addr: addr.String(), dir: f.t.TempDir(), proxy: pgtest.NewProxy(f.t, f.database)}
	n.start()
	f.t.Cleanup(func() {
		n.kill()
		n.report(f.t)
	})
	return n
}

func (n *fleetNode) data() string    { return filepath.Join(n.dir, "data") }
func (n *fleetNode) logPath() string { return filepath.Join(n.dir, "log") }

func (n *fleetNode) start() {
	f := n.fleet
	self, err := os.Executable()
	f.must(err)
	log, err := os.OpenFile(n.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	f.must(err)
	defer log.Close()

	cmd := exec.Command(self, "serve", "--addr", n.addr, "--data", n.data(), "--postgres", n.proxy.URL, "--slow", "1m")
	cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%s %d", fleetVariable, f.app, f.seed), "GORACE=halt_on_error=1")
	cmd.Stdout, cmd.Stderr = log, log
	// The system wakes and ends a frozen process whose group has lost its parent.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, err = cmd.StdinPipe()
	f.must(err)
	f.must(cmd.Start())
	n.process, n.exited = cmd.Process, make(chan struct{})
	n.killed.Store(false)
	go func() {
		defer close(n.exited)
		if err := cmd.Wait(); !n.killed.Load() {
			f.fail("%s exited by itself: %v", n.name, err)
		}
	}()
}

func (n *fleetNode) kill() {
	n.killed.Store(true)
	_ = n.process.Kill() // It may have ended already.
	<-n.exited
}

func (n *fleetNode) healthy() bool {
	status, _ := n.request(n.fleet.ctx, http.MethodGet, "/api/health", "")
	return status == http.StatusOK
}

// request returns a status of 0 if the node did not answer.
func (n *fleetNode) request(ctx context.Context, method, path, body string) (status int, answer []byte) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+n.addr+path, strings.NewReader(body))
	if err != nil {
		return 0, nil
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := n.fleet.web.Do(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(response.Body); err != nil {
		return 0, nil
	}
	return response.StatusCode, answer
}

func (n *fleetNode) report(t *testing.T) {
	const tailBytes = 12 << 10
	if log, _ := os.ReadFile(n.logPath()); t.Failed() {
		t.Logf("the last output of %s:\n%s", n.name, log[max(0, len(log)-tailBytes):])
	}
}
