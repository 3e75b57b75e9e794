package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/remote"
)

// target is the flags that name a running server.
type target struct{ data, url string }

func (t *target) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&t.data, "data", "data", "data folder of the server")
	command.Flags().StringVar(&t.url, "url", "", "URL of the server, with its admin token in $"+remote.TokenVariable)
	command.MarkFlagsMutuallyExclusive("data", "url")
}

func ask[T any](command *cobra.Command, t target, endpoint string, request any) (answer T, err error) {
	server, err := remote.Locate(t.data, t.url)
	if err != nil {
		return answer, err
	}
	answer, err = remote.Ask[T](command.Context(), server, endpoint, request)
	return answer, described(err)
}

// retryPeriod is how often a command looks for a server that went away.
const retryPeriod = 250 * time.Millisecond

// follow visits a stream's events until the command is interrupted. If the server
// goes away after the first event, it says so and waits for the next server.
func follow[T any](command *cobra.Command, t target, endpoint string, request any, visit func(T) error) error {
	ctx := command.Context()
	for reached, lost := false, false; ; {
		server, err := remote.Locate(t.data, t.url)
		if err == nil {
			err = remote.Follow(ctx, server, endpoint, request, func(event T) error {
				if reached = true; lost {
					lost = false
					command.PrintErrln("The server is back.")
				}
				if err := visit(event); err != nil {
					return visitError{err}
				}
				return nil
			})
		}
		_, refused := errors.AsType[*eddytype.Error](err)
		_, failed := errors.AsType[visitError](err)
		switch {
		case ctx.Err() != nil:
			return nil
		case !reached || refused || failed:
			return described(err)
		case !lost:
			lost = true
			command.PrintErrln("Lost the server; waiting for it.")
		}
		pause(ctx, retryPeriod)
	}
}

// visitError is a failure on this side of a stream.
type visitError struct{ error }

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// described puts a refusal's code and data into its text, fit for a terminal.
func described(err error) error {
	refusal, ok := errors.AsType[*eddytype.Error](err)
	if !ok {
		return err
	}
	detail := refusal.Code
	if data, ok := refusal.Data.(json.RawMessage); ok {
		detail += " " + string(data)
	}
	return &eddytype.Error{Code: refusal.Code, Message: printable(fmt.Sprintf("%s (%s)", refusal.Message, detail))}
}
