package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy/internal/remote"
)

func runCommand() *cobra.Command {
	return callCommand(&cobra.Command{
		Use:     "run FUNCTION [ARGS]",
		Short:   "Run a function on a running server, and print its result",
		Example: `  eddy run notes:add '{"text": "hello"}'`,
	}, "print the result on one line", func(command *cobra.Command, flags callFlags, call remote.Call) error {
		result, err := ask[remote.Result](command, flags.target, "run", call)
		if err != nil {
			return err
		}
		return printJSON(command.OutOrStdout(), result.Value, flags.json)
	})
}

func watchCommand() *cobra.Command {
	return callCommand(&cobra.Command{
		Use:     "watch QUERY [ARGS]",
		Short:   "Print a query's result, and again whenever it changes",
		Example: `  eddy watch notes:list`,
	}, `print a line of {"value"} or {"error", "code"} for each result`, func(command *cobra.Command, flags callFlags, call remote.Call) error {
		return watch(command, flags, call, func(v json.RawMessage) error { return printJSON(command.OutOrStdout(), v, false) })
	})
}

// watch goes on after a query has failed, since a later write may mend it.
func watch(command *cobra.Command, flags callFlags, call remote.Call, show func(json.RawMessage) error) error {
	return follow(command, flags.target, "watch", call, func(result remote.Result) error {
		switch {
		case flags.json:
			return printJSON(command.OutOrStdout(), result, true)
		case result.Failure != nil:
			command.PrintErrln("The query fails:", described(result.Err()))
			return nil
		}
		return show(result.Value)
	})
}
