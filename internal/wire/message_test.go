package wire

import (
	"strings"
	"testing"
)

func TestMessageWithTooManyEntriesIsRefused(t *testing.T) {
	for entries, fits := range map[int]bool{maxListItems: true, maxListItems + 1: false} {
		_, err := Parse[ClientMessage]([]byte(`{"type":"MutationBatch","entries":[{}` + strings.Repeat(",{}", entries-1) + `]}`))
		if fits != (err == nil) {
			t.Errorf("%d entries: got %v", entries, err)
		}
	}
}
