// Package cli gives an application its command line.
package cli

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy"
)

// Main runs the command that the process was started with, and exits if it fails.
func Main(app *eddy.App) {
	root := &cobra.Command{Use: filepath.Base(os.Args[0]), Short: "An application on Eddy", SilenceUsage: true}
	root.AddCommand(serveCommand(app))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}
