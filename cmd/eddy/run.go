package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy/internal/remote"
)

func runCommand() *cobra.Command {
	var flags callFlags
	command := &cobra.Command{
		Use:     "run FUNCTION [ARGS]",
		Short:   "Run a function on a running server, and print its result",
		Example: `  eddy run notes:add '{"text": "hello"}'`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			call, err := flags.call(command, args)
			if err != nil {
				return err
			}
			result, err := ask[remote.Result](command, flags.target, "run", call)
			if err != nil {
				return err
			}
			return printJSON(command.OutOrStdout(), result.Value, flags.json)
		},
	}
	flags.addFlags(command, "print the result on one line")
	return command
}

func watchCommand() *cobra.Command {
	var flags callFlags
	command := &cobra.Command{
		Use:     "watch QUERY [ARGS]",
		Short:   "Print a query's result, and again whenever it changes",
		Example: `  eddy watch notes:list`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			call, err := flags.call(command, args)
			if err != nil {
				return err
			}
			return watch(command, flags, call, func(v json.RawMessage) error { return printJSON(command.OutOrStdout(), v, false) })
		},
	}
	flags.addFlags(command, `print a line of {"value"} or {"error", "code"} for each result`)
	return command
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
