package eddy

// Name returns the name under which the table was declared.
func (t *Table[T]) Name() string { return t.def.Name }
