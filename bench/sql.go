//go:build linux

package main

import (
	"github.com/eddy/eddy/bench/internal/client"
	"github.com/eddy/eddy/bench/internal/report"
)

// selectiveSQL is selective with a SQL statement in the place of each view.
func selectiveSQL(t *trial) report.Figures {
	return t.editOneOfMany(func(r room) client.Call {
		return client.Call{Path: "sql:list", Args: client.Args{"room": r.name}}
	})
}
