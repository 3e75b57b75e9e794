package eddy_test

import (
	"testing"

	"github.com/eddy/eddy"
)

func TestWindowRefillsWhenOnlyARelatedRowChanges(t *testing.T) {
	s := declareCards(t)
	remarks := declareRemarks(s)
	discussed := eddy.ToMany(s.cards, remarks, eddy.Join{To: "card"}).Exists()
	s.open(eddy.Options{})
	ids := s.deal("b", "a b c")
	said := insertAll(s.sandbox, remarks, remark{Card: ids[0]}, remark{Card: ids[1]}, remark{Card: ids[2]})
	p := s.connect(encodings["patches"])
	first := p.subscribe(returning(s.byBoard.Eq("b").Where(discussed).Limit(2).List()))
	s.holds(first(), "a b")
	p.write(deleting(remarks, said[0]))
	s.holds(first(), "b c")
}
