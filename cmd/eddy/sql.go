package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/remote"
	"github.com/eddy/eddy/internal/value"
)

func sqlCommand() *cobra.Command {
	var (
		flags                callFlags
		live, write, explain bool
	)
	command := &cobra.Command{
		Use:     "sql STATEMENT",
		Short:   "Run SQL on a running server whose application calls eddysql.Console",
		Example: `  eddy sql --watch 'SELECT room, count(*) FROM messages GROUP BY room'`,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			statement, err := argument(command, args[0])
			if err != nil {
				return err
			}
			call, err := flags.call(command, []string{remote.SQLQuery})
			if err != nil {
				return err
			}
			call.Args, _ = json.Marshal(remote.Statement{SQL: string(statement)}) // it is a string
			switch {
			case live:
				err = watch(command, flags, call, func(rows json.RawMessage) error { return printRows(command.OutOrStdout(), rows) })
			case explain:
				err = explainCall(command, flags, call)
			default:
				err = runStatement(command, flags, call, write)
			}
			if errors.Is(err, &eddytype.Error{Code: eddytype.CodeFunctionNotFound}) {
				return errors.New("this application has no SQL console; add eddysql.Console(app) to its declarations")
			}
			return err
		},
	}
	flags.addFlags(command, "print JSON, not a table")
	command.Flags().BoolVar(&live, "watch", false, "print the rows again whenever they change")
	command.Flags().BoolVar(&write, "write", false, "run an INSERT, UPDATE or DELETE")
	command.Flags().BoolVar(&explain, "explain", false, "show what the statement reads")
	command.MarkFlagsMutuallyExclusive("watch", "write", "explain")
	return command
}

func runStatement(command *cobra.Command, flags callFlags, call remote.Call, write bool) error {
	if write {
		call.Path = remote.SQLMutation
	}
	result, err := ask[remote.Result](command, flags.target, "run", call)
	switch out := command.OutOrStdout(); {
	case err != nil:
		return err
	case flags.json:
		return printJSON(out, result.Value, true)
	case write:
		written, _ := value.JSON(result.Value).Float()
		_, err = fmt.Fprintf(out, "%s written\n", count(int(written), "row"))
		return err
	default:
		return printRows(out, result.Value)
	}
}

func printRows(w io.Writer, rows json.RawMessage) error {
	table := [][]string{nil}
	for row := range value.JSON(rows).Items() {
		var names, cells []string
		for name, member := range row.Members() {
			name, _ = value.JSON(`"` + name + `"`).Text()
			text, ok := member.Text()
			if !ok {
				text = string(member)
			}
			names, cells = append(names, name), append(cells, text)
		}
		table = append(table, cells)
		table[0] = names
	}
	if len(table) > 1 {
		if err := printTable(w, table); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(w, "(%s)\n", count(len(table)-1, "row"))
	return err
}
