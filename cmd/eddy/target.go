package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// callFlags are the flags of a command that calls a function.
type callFlags struct {
	target
	as, claims      string
	anonymous, json bool
}

func (f *callFlags) addFlags(command *cobra.Command, jsonUsage string) {
	f.target.addFlags(command)
	command.Flags().StringVar(&f.as, "as", "", "call as the user with this `subject`, not as the system")
	command.Flags().StringVar(&f.claims, "claims", "", "that user's claims, as a `JSON` object")
	command.Flags().BoolVar(&f.anonymous, "anonymous", false, "call as nobody, not as the system")
	command.Flags().BoolVar(&f.json, "json", false, jsonUsage)
	command.MarkFlagsMutuallyExclusive("as", "anonymous")
}

// call makes a call of the arguments FUNCTION [ARGS], where "-" stands for standard input.
func (f *callFlags) call(command *cobra.Command, args []string) (call remote.Call, err error) {
	if call.Path = args[0]; len(args) > 1 {
		if call.Args, err = argument(command, args[1]); err != nil {
			return call, err
		}
		if err := json.Unmarshal(call.Args, new(json.RawMessage)); err != nil {
			return call, fmt.Errorf(`the arguments are not JSON (%w); write them like '{"room": "a"}'`, err)
		}
	}
	// An empty --as, as from an unset variable, must not mean the system.
	if command.Flags().Changed("as") || f.anonymous {
		call.As = &remote.Identity{Subject: f.as}
	}
	if f.claims != "" && (f.as == "" || json.Unmarshal([]byte(f.claims), &call.As.Claims) != nil) {
		return call, errors.New(`--claims needs --as, and a JSON object like '{"role": "editor"}'`)
	}
	return call, nil
}

func argument(command *cobra.Command, text string) ([]byte, error) {
	if text == "-" {
		return io.ReadAll(command.InOrStdin())
	}
	return []byte(text), nil
}
