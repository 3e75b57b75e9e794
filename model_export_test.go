package eddy

import "github.com/eddy/eddy/internal/query"

// FilterOf lets the model test use the filters that it draws as policies.
func FilterOf(f *query.Filter) Filter { return Filter{f} }
