package live

// MaxStepRows is what one view may read during a step.
const MaxStepRows = maxStepRows

// RetryTimedOut is how long a query stays failed after it ran out of time.
const RetryTimedOut = retryTimedOut

// LimitHistory replaces maxHistoryBytes.
func (h *Hub) LimitHistory(bytes int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.history.limit = bytes
}
