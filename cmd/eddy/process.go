package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"time"
)

// process is a server that dev started. The nil process is none.
type process struct {
	command   *exec.Cmd
	interrupt context.CancelFunc
	done      chan struct{}
}

// stopTime is how long a server has to stop before it is killed.
const stopTime = 15 * time.Second

// startServer returns once the program serves, with its URL. It removes the
// program's file when the program has ended.
func startServer(ctx context.Context, program string, args []string, out io.Writer) (*process, string, error) {
	lasting, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	p := &process{exec.CommandContext(lasting, program, args...), interrupt, make(chan struct{})}
	watcher := &addressWatcher{found: make(chan string, 1)}
	p.command.Stdout, p.command.Stderr, p.command.WaitDelay = io.MultiWriter(out, watcher), out, stopTime
	p.command.Cancel = func() error {
		if p.command.Process.Signal(os.Interrupt) != nil { // Windows has none
			return p.command.Process.Kill()
		}
		return nil
	}
	if err := p.command.Start(); err != nil {
		interrupt()
		return nil, "", err
	}
	go func() {
		defer close(p.done)
		defer interrupt()
		_ = p.command.Wait()   // ProcessState tells
		_ = os.Remove(program) // its folder goes in the end
	}()
	select {
	case address := <-watcher.found:
		return p, address, nil
	case <-p.done:
	case <-ctx.Done():
		p.stop()
	}
	return nil, "", fmt.Errorf("the server did not start (%v)", p.command.ProcessState)
}

func (p *process) ended() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) stop() {
	if p != nil {
		p.interrupt()
		<-p.done
	}
}

// finish is stop after an interrupt. A terminal sends that to the server as well,
// and a second would cut its stop short, so the server first gets a moment.
func (p *process) finish() {
	if p != nil {
		select {
		case <-p.done:
		case <-time.After(time.Second):
			p.stop()
		}
	}
}

var serving = regexp.MustCompile(`Serving on (\S+)\r?\n`)

// addressWatcher finds the line in which the serve command says its address.
type addressWatcher struct {
	line  []byte
	found chan string
}

func (a *addressWatcher) Write(p []byte) (int, error) {
	a.line = append(a.line, p...)
	if match := serving.FindSubmatch(a.line); match != nil {
		select {
		case a.found <- string(match[1]):
		default:
		}
	}
	a.line = a.line[bytes.LastIndexByte(a.line, '\n')+1:]
	return len(p), nil
}
