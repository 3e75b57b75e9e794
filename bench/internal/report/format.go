package report

// Format prints a figure as a table does. An unknown one is nil.
func (u Unit) Format(v *float64) string { return u.cell(v) }
