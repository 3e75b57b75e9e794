package live

import "github.com/eddy/eddy/internal/store"

// Touch makes a step with no commit, which wakes the queries that c would.
// No view may hold c's row.
func (h *Hub) Touch(c *store.Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.closed() {
		h.step(h.now.snapshot, []*store.Change{c})
	}
}
