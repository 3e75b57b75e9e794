package wire

import (
	"time"

	"github.com/eddy/eddy/internal/value"
)

// ResendTime is how long a server knows a stamp at least. A client gives up an older
// mutation, which could apply twice.
const ResendTime = 60 * 24 * time.Hour

// Stamp names one mutation of one client, however often it is sent.
type Stamp struct {
	ClientID string `json:"clientId"`
	Seq      int64  `json:"seq"`
}

// Verdict is what is known of a stamped mutation.
type Verdict string

// The verdicts.
const (
	Unknown Verdict = "unknown"
	Applied Verdict = "applied"
	Failed  Verdict = "failed"
	// Stale means that its receipt, if it had one, is gone. It must not run.
	Stale Verdict = "stale"
)

// Receipt is the outcome of a stamped mutation.
type Receipt struct {
	Verdict Verdict
	// Replayed says that the mutation did not run this time. Only then is TS set.
	Replayed bool
	TS       int64
	// Value is missing if it was too large to keep.
	Value value.JSON
	// Failure is set if the verdict is Failed or Stale.
	Failure Failure
}
