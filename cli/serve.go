package cli

import (
	"cmp"
	"context"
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

// ServeCommand returns the serve command alone.
func ServeCommand(app *eddy.App, config Config) *cobra.Command {
	var addr string
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the application until interrupted",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if config.DB.InMemory = config.DB.InMemory && !command.Flags().Changed("data"); config.DB.InMemory {
				config.DB.Dir = ""
			}
			db, err := app.Open(config.DB)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, db.Close()) }()
			listener, err := net.Listen("tcp", addr)
			if err != nil {
				return err
			}
			api := server.New(db, config.Server)
			defer api.Close()
			_, _ = fmt.Fprintf(command.OutOrStdout(), "Serving on http://%s\n", listener.Addr())
			return serve(command.Context(), listener, withSite(api, config.Site))
		},
	}
	command.Flags().StringVar(&addr, "addr", "127.0.0.1:3210", "address to listen on")
	command.Flags().StringVar(&config.DB.Dir, "data", cmp.Or(config.DB.Dir, "data"), "data folder")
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

func withSite(api http.Handler, site fs.FS) http.Handler {
	if site == nil {
		return api
	}
	mux := http.NewServeMux()
	mux.Handle("/api/", api)
	mux.Handle("/", http.FileServerFS(site))
	return mux
}
