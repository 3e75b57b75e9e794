package live

import "testing"

type named struct{ name string }

func (n *named) key() string { return n.name }

func TestDirectoryTellsApartKeysWithOneHash(t *testing.T) {
	var d directory[string, *named]
	rival, a := &named{"a"}, &named{"a"}
	d.add(rival)
	rival.name = "b" // as if "b" had the hash of "a"
	if d.get("a") != nil {
		t.Fatal("found another key's value")
	}
	if d.add(a); d.get("a") != a || d.len() != 2 {
		t.Fatalf("got %v of %d", d.get("a"), d.len())
	}
	if d.remove(&named{"a"}) || !d.remove(a) || d.get("a") != nil || d.len() != 1 {
		t.Fatalf("removing left %v of %d", d.get("a"), d.len())
	}
}
