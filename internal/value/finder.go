package value

// Finder finds members of one object, and passes over its text at most once
// however many are asked for. Its zero value has no members.
type Finder struct {
	object JSON
	// seen are the members before next, which is 0 if there is none after them.
	seen []member
	next int
}

type member struct {
	name  string
	value JSON
}

// Reset starts on another object.
func (f *Finder) Reset(object JSON) {
	if f.object, f.seen, f.next = object, f.seen[:0], 0; object.IsObject() {
		f.next = object.skipSpace(1)
	}
}

// Member is JSON.Member. Likely is the position at which to look first.
func (f *Finder) Member(name string, likely int) JSON {
	if likely < len(f.seen) && f.seen[likely].name == name {
		return f.seen[likely].value
	}
	for _, m := range f.seen {
		if m.name == name {
			return m.value
		}
	}
	for f.next > 0 && f.object[f.next] == '"' {
		var m member
		m.name, m.value, f.next = f.object.memberAt(f.next)
		if f.seen = append(f.seen, m); m.name == name {
			return m.value
		}
	}
	return ""
}
