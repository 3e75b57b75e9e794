package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy/internal/remote"
)

func inspectCommand() *cobra.Command {
	var server target
	command := &cobra.Command{
		Use:   "inspect",
		Short: "Print the link to a running server's inspector, with its token",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			link, err := inspectorLink(command.Context(), server)
			if err == nil {
				_, err = fmt.Fprintln(command.OutOrStdout(), link)
			}
			return err
		},
	}
	server.addFlags(command)
	return command
}

func inspectorLink(ctx context.Context, t target) (string, error) {
	server, err := remote.Locate(t.data, t.url)
	if err != nil {
		return "", err
	}
	server.Token, err = remote.Ask[string](ctx, server, "token", nil)
	return server.InspectorLink(), described(err)
}
