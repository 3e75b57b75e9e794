package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy/internal/remote"
)

func logsCommand() *cobra.Command {
	var (
		server       target
		request      remote.LogRequest
		live, asJSON bool
	)
	command := &cobra.Command{
		Use:   "logs",
		Short: "Show a running server's errors, slow functions and commits",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if request.Tail < 0 {
				return errors.New("--tail cannot be negative")
			}
			show := func(entries []remote.Entry) (err error) {
				for i := 0; err == nil && i < len(entries); i++ {
					if asJSON {
						err = printJSON(command.OutOrStdout(), entries[i], true)
					} else {
						_, err = io.WriteString(command.OutOrStdout(), entryText(entries[i]))
					}
				}
				return err
			}
			if live {
				return follow(command, server, "logs/follow", request, show)
			}
			entries, err := ask[[]remote.Entry](command, server, "logs", request)
			if err != nil {
				return err
			}
			return show(entries)
		},
	}
	server.addFlags(command)
	command.Flags().IntVarP(&request.Tail, "tail", "n", 50, "how many past entries to show")
	command.Flags().BoolVarP(&live, "follow", "f", false, "go on to show new entries")
	command.Flags().BoolVar(&request.NoCommits, "no-commits", false, "leave out the commits")
	command.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each entry")
	return command
}

// entryText indents all lines but the first, so that no text can pass for an entry.
func entryText(entry remote.Entry) string {
	text := fmt.Sprintf("%s %-5s %s", entry.Time.Local().Format("15:04:05.000"), entry.Level, entry.Message)
	if c := entry.Commit; c != nil {
		text += " " + c.Table + ":"
		for i, n := range []int{c.Inserts, c.Updates, c.Deletes} {
			if n > 0 {
				text += " " + count(n, [...]string{"insert", "update", "delete"}[i]) + ","
			}
		}
		text += fmt.Sprintf(" matched %d, skipped %d, diffed %d, re-run %d, suppressed %d", c.Matched, c.Skipped, c.Diffed, c.Rerun, c.Suppressed)
	}
	for _, field := range entry.Fields {
		// A text of several lines, such as a stack, reads better as it is.
		if strings.ContainsAny(field.Value, ` "=`) && !strings.Contains(field.Value, "\n") {
			field.Value = strconv.Quote(field.Value)
		}
		text += " " + field.Name + "=" + field.Value
	}
	return strings.ReplaceAll(printable(strings.TrimSpace(text)), "\n", "\n    ") + "\n"
}
