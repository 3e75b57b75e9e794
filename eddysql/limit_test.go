package eddysql_test

import "testing"

func TestALimitKeepsItsLastRowInTheReadSet(t *testing.T) {
	for order, want := range map[string][2]string{"ASC": {"[one two]", "[one TWO]"}, "DESC": {"[three two]", "[three TWO]"}} {
		t.Run(order, func(t *testing.T) {
			w := declare(t).open().chat()
			s := w.watch(`SELECT body FROM messages WHERE room = 'a' ORDER BY _creationTime ` + order + ` LIMIT 2`).next(want[0])
			w.exec(`UPDATE messages SET body = 'TWO' WHERE body = 'two'`)
			s.next(want[1])
		})
	}
}
