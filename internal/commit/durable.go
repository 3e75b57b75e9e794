package commit

import "github.com/eddy/eddy/internal/store"

// Durable returns the newest snapshot, which the caller releases. It holds every
// write whose outcome has been told.
func (c *Committer) Durable() (*store.Snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.durable == nil {
		return nil, ErrClosed
	}
	return c.durable.Hold(), nil
}
