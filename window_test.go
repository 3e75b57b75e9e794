package eddy_test

import (
	"strings"
	"testing"

	"github.com/eddy/eddy"
)

func TestWindowRefillsWhenOnlyARelatedRowChanges(t *testing.T) {
	s := declareCards(t)
	remarks := declareRemarks(s)
	discussed := eddy.ToMany(s.cards, remarks, eddy.Join{To: "card"}).Exists()
	s.open(eddy.Options{})
	texts := strings.Split("abcdefghijklmnopqrstuvwxyz", "") // more than a window keeps in reserve
	var said []eddy.ID[remark]
	for _, id := range s.deal("b", strings.Join(texts, " ")) {
		said = append(said, insertAll(s.sandbox, remarks, remark{Card: id})...)
	}
	p := s.connect(encodings["patches"])
	first := p.subscribe(returning(s.byBoard.Eq("b").Where(discussed).Limit(2).List()))
	for i, id := range said[:len(said)-1] {
		s.holds(first(), texts[i]+" "+texts[i+1])
		p.write(deleting(remarks, id))
	}
	s.holds(first(), "z")
}
