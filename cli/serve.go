package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/server"
)

// ServeCommand returns the serve command alone.
func ServeCommand(app *eddy.App, config Config) *cobra.Command {
	var (
		addr, certFile, keyFile string
		hosts, origins          []string
		issuer                  server.OIDC
	)
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the application until interrupted",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if config.DB.InMemory = config.DB.InMemory && !command.Flags().Changed("data"); config.DB.InMemory {
				config.DB.Dir = ""
			}
			config.Server.Hosts = slices.Concat(config.Server.Hosts, hosts)
			config.Server.AllowedOrigins = slices.Concat(config.Server.AllowedOrigins, origins)
			if issuer.Issuer != "" {
				if config.Server.Authenticate != nil {
					return errors.New("the application checks tokens itself; leave out --oidc-issuer")
				}
				config.Server.Authenticate = issuer.Authenticate
			}
			var secure *tls.Config
			if certFile != "" {
				certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
				if err != nil {
					return fmt.Errorf("--tls-cert and --tls-key: %w", err)
				}
				secure = &tls.Config{Certificates: []tls.Certificate{certificate}}
			}
			return serve(command.Context(), command.OutOrStdout(), app, config, &http.Server{Addr: addr, TLSConfig: secure})
		},
	}
	flags := command.Flags()
	flags.StringVar(&addr, "addr", "127.0.0.1:3210", "address to listen on")
	flags.StringVar(&config.DB.Dir, "data", cmp.Or(config.DB.Dir, "data"), "data folder")
	flags.StringSliceVar(&hosts, "host", nil, "name that the server goes by, such as a proxy's public one")
	flags.StringSliceVar(&origins, "allow-origin", nil, "other site whose pages may connect, such as https://app.example.com")
	flags.StringVar(&certFile, "tls-cert", "", "PEM file with the certificate chain")
	flags.StringVar(&keyFile, "tls-key", "", "PEM file with the certificate's key")
	flags.StringVar(&issuer.Issuer, "oidc-issuer", "", "URL of the issuer whose tokens are accepted")
	flags.StringVar(&issuer.Audience, "oidc-audience", "", "audience that those tokens must name")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	command.MarkFlagsRequiredTogether("oidc-issuer", "oidc-audience")
	return command
}

// stopTime is how long the calls under way have to finish.
const stopTime = 10 * time.Second

// serve returns once ctx has ended, the calls under way are answered and the database is closed.
func serve(ctx context.Context, out io.Writer, app *eddy.App, config Config, web *http.Server) (err error) {
	db, err := app.Open(config.DB)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	listener, err := net.Listen("tcp", web.Addr)
	if err != nil {
		return err
	}
	api, logger := server.New(db, config.Server), cmp.Or(config.DB.Logger, slog.Default())
	defer api.Close()
	web.Handler, web.ErrorLog = withSite(api, config.Site), slog.NewLogLogger(logger.Handler(), slog.LevelWarn)
	web.ReadHeaderTimeout, web.IdleTimeout = 10*time.Second, 2*time.Minute
	scheme, accept := "http", web.Serve
	if web.TLSConfig != nil {
		scheme, accept = "https", func(l net.Listener) error { return web.ServeTLS(l, "", "") }
	}
	_, _ = fmt.Fprintf(out, "Serving on %s://%s\n", scheme, listener.Addr())
	failed := make(chan error, 1)
	go func() { failed <- accept(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	// The two stop together, since the HTTP server waits for the sessions' event streams.
	ctx, cancel := context.WithTimeout(context.Background(), stopTime)
	defer cancel()
	stopped := make(chan error, 1)
	go func() { stopped <- web.Shutdown(ctx) }()
	if errors.Join(api.Shutdown(ctx), <-stopped) != nil {
		logger.Warn("closed the connections that had not finished", "after", stopTime)
	}
	return web.Close()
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
