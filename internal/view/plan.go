package view

import "github.com/eddy/eddy/internal/query"

// Plan returns the plan that the view was built from.
func (v *View) Plan() *query.Plan { return v.root.plan }
