package eddy

import "github.com/eddy/eddy/internal/engine"

// OpenWith is Open with a say in the engine's options, such as its file system.
func (a *App) OpenWith(opts Options, adjust func(*engine.Options)) (*DB, error) {
	return a.open(opts, adjust)
}
