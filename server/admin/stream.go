package admin

import (
	"bytes"
	"net/http"
	"time"
)

const (
	// heartbeat is the longest silence of a stream, which proxies would otherwise end.
	heartbeat = 15 * time.Second
	// patience is how long a reader may leave an event unread.
	patience = 30 * time.Second
)

// stream answers with server-sent events. It calls poll at once, then at each
// period and each signal, until that fails, the client leaves or h is closed.
func (h *Handler) stream(w http.ResponseWriter, r *http.Request, period time.Duration, signal <-chan struct{}, poll func(send func(any)) error) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	control, ticker := http.NewResponseController(w), time.NewTicker(period)
	defer ticker.Stop()
	var written time.Time
	for {
		var events bytes.Buffer
		err := poll(func(event any) {
			events.WriteString("data: ")
			_ = encode(&events, event) // all events are of types that can be encoded
			events.WriteByte('\n')
		})
		if err != nil {
			return
		}
		if events.Len() == 0 && time.Since(written) >= heartbeat {
			events.WriteString(":\n\n")
		}
		if events.Len() > 0 {
			written = time.Now()
			_ = control.SetWriteDeadline(written.Add(patience)) // not every writer has one
			if _, err := events.WriteTo(w); err != nil || control.Flush() != nil {
				return
			}
			_ = control.SetWriteDeadline(time.Time{})
		}
		select {
		case <-ticker.C:
		case <-signal:
		case <-r.Context().Done():
			return
		case <-h.closed:
			return
		}
	}
}
