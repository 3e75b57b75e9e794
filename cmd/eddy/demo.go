package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/server"
)

//go:embed demo
var demoFiles embed.FS

func demoCommand() *cobra.Command {
	var addr string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Serve a small live page from a database in memory",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			listener, err := net.Listen("tcp", addr)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --addr", err)
			}
			defer listener.Close()
			db, err := demoApp().Open(eddy.Options{InMemory: true})
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, db.Close()) }()
			_, _ = fmt.Fprintf(command.OutOrStdout(), "Open http://%s in two tabs. Ctrl-C stops the demo.\n", listener.Addr())
			return serveDemo(command.Context(), listener, db)
		},
	}
	command.Flags().StringVar(&addr, "addr", "127.0.0.1:3210", "address to listen on")
	return command
}

func serveDemo(ctx context.Context, listener net.Listener, db *eddy.DB) error {
	site, err := fs.Sub(demoFiles, "demo")
	if err != nil {
		return err
	}
	api := server.New(db, server.Options{})
	defer api.Close()
	mux := http.NewServeMux()
	mux.Handle("/api/", api)
	mux.Handle("/", http.FileServerFS(site))

	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
