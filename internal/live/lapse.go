package live

import "github.com/eddy/eddy/internal/result"

// Lapse says why the hub's steps may be out of date, or with nil that they are
// current again. No step that is made in between is ever shown: watchers wait,
// and followers and Present fail.
func (h *Hub) Lapse(why error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lapse, h.floor = nil, h.now.seq; why != nil {
		h.lapse = result.Failed(why)
	}
	for q := range h.queries.all() {
		q.markSubscribers()
	}
}
