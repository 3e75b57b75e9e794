package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
)

// dev keeps a server running on the newest source that builds.
type dev struct {
	out                    io.Writer
	pkg, addr, data, types string
	serveFlags             []string

	// bin holds the builds, of which there have been so many.
	bin    string
	builds int
	server *process
	linked bool
}

func devCommand() *cobra.Command {
	d := dev{pkg: "."}
	command := &cobra.Command{
		Use:   "dev [PACKAGE] [-- SERVE FLAGS]",
		Short: "Serve an application, and rebuild it whenever its source changes",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				args, d.serveFlags = args[:dash], args[dash:]
			}
			if len(args) > 1 {
				return errors.New("name one package at most, and put the flags of serve after --")
			}
			d.pkg, d.out = append(args, d.pkg)[0], &lockedWriter{w: command.OutOrStdout()}
			if d.bin, err = os.MkdirTemp("", "eddy-dev-"); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, os.RemoveAll(d.bin)) }()
			return d.run(command.Context())
		},
	}
	command.Flags().StringVar(&d.addr, "addr", "127.0.0.1:3210", "address to listen on")
	command.Flags().StringVar(&d.data, "data", "data", "data folder")
	command.Flags().StringVar(&d.types, "types", "api.gen.ts", "`file` for the TypeScript api, or empty for none")
	return command
}

// lookPeriod is how often the source is looked at.
const lookPeriod = 200 * time.Millisecond

func (d *dev) run(ctx context.Context) error {
	source, err := findSource(ctx, d.pkg)
	if err != nil {
		return err
	}
	defer func() { d.server.finish() }()
	for built := ""; ctx.Err() == nil; pause(ctx, lookPeriod) {
		if d.server.ended() {
			d.say("The server has stopped (%v). It starts again when you save.", d.server.command.ProcessState)
			d.server = nil
		}
		if source.stamp() == built {
			continue
		}
		// The stamp is taken first, so that a save during the build leads to another.
		source.findEmbedded(ctx)
		built = source.stamp()
		if err := d.rebuild(ctx); err != nil && ctx.Err() == nil {
			d.say("%v", err)
			if d.server != nil {
				d.say("That failed. The last good build is still serving.")
			} else {
				d.say("That failed. It is tried again when you save.")
			}
		}
	}
	return nil
}

func (d *dev) say(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format+"\n", args...) }

func (d *dev) rebuild(ctx context.Context) error {
	d.say("Building…")
	start := time.Now()
	// A running program's file cannot be replaced everywhere, so each build has its own.
	d.builds++
	program := filepath.Join(d.bin, fmt.Sprintf("app%d.exe", d.builds))
	// With no debug information it links much sooner.
	if _, err := goTool(ctx, "build", "-ldflags=-w", "-o", program, d.pkg); err != nil {
		return err
	}
	if d.types != "" {
		if _, err := output(exec.CommandContext(ctx, program, "codegen", d.types)); err != nil {
			return errors.Join(err, os.Remove(program))
		}
	}
	d.server.stop()
	d.server = nil
	server, address, err := startServer(ctx, program, append([]string{"serve", "--addr", d.addr, "--data", d.data}, d.serveFlags...), d.out)
	if err != nil {
		return err
	}
	d.server = server
	// Clients resume only at the address that they had, so a port of 0 is chosen once.
	if served, err := url.Parse(address); err == nil && strings.HasSuffix(d.addr, ":0") {
		d.addr = served.Host
	}
	if !d.linked {
		if link, err := inspectorLink(ctx, target{data: d.data}); err == nil {
			d.linked = true
			d.say("Inspector at %s", link)
		}
	}
	d.say("Ready in %.1f s.", time.Since(start).Seconds())
	return nil
}

// lockedWriter lets goroutines share a writer.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
