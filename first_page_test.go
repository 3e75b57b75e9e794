package eddy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/eddy/eddy"
)

func TestFirstPageOfFiftyThousandRowsReadsAboutTwenty(t *testing.T) {
	s := declareCards(t)
	// Reading a 41st row would be an error. A page may start at half the limit.
	s.open(eddy.Options{Limits: eddy.Limits{ReadRows: 40, FunctionTime: 5 * time.Minute}})
	for range 5 {
		s.deal("b", strings.Repeat("x ", 10_000))
	}
	for first, rows := range map[float64]eddy.Range[card]{0: s.byBoard.Eq("b"), 9999: s.byBoard.Eq("b").Desc()} {
		page := valueOf(s.sandbox, rows.Page(eddy.PageRequest{PageSize: 20}))
		if len(page.Rows) != 20 || page.Rows[0].Rank != first || !page.HasMore || page.ScanCapped {
			t.Errorf("got %+v", page)
		}
	}
}
