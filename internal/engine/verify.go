package engine

import (
	"log/slog"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Verify returns every mistake in the declarations. Those of relations and shapes
// show only against a catalog, so it opens an empty one in memory.
func (a *App) Verify() error {
	limits, _ := Limits{}.WithDefaults() // none is negative
	empty, err := OpenOffline(a, Options{Dir: "data", FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler), Limits: limits})
	if err != nil {
		return err
	}
	return empty.Close()
}
