package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/server"
)

func serveCommand(app *eddy.App) *cobra.Command {
	var addr, dir string
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the application until interrupted",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			db, err := app.Open(eddy.Options{Dir: dir})
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, db.Close()) }()
			listener, err := net.Listen("tcp", addr)
			if err != nil {
				return err
			}
			api := server.New(db, server.Options{})
			defer api.Close()
			_, _ = fmt.Fprintf(command.OutOrStdout(), "Serving on http://%s\n", listener.Addr())
			return serve(command.Context(), listener, api)
		},
	}
	command.Flags().StringVar(&addr, "addr", "127.0.0.1:3210", "address to listen on")
	command.Flags().StringVar(&dir, "data", "data", "data folder")
	return command
}

// serve returns once ctx has ended and the requests under way are answered.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	web := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return web.Shutdown(ctx)
}
