package admin

import "net/http"

func (h *Handler) serveBackup(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := h.engine.Backup(r.Context(), w); err != nil {
		if r.Context().Err() == nil {
			h.engine.Logger.Error("a backup failed", "error", err)
		}
		// The status has gone out, so only a broken connection tells the client.
		panic(http.ErrAbortHandler)
	}
}
