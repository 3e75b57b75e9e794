package main

import (
	"embed"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/cli"
)

//go:embed demo
var demoFiles embed.FS

func demoCommand() *cobra.Command {
	site, _ := fs.Sub(demoFiles, "demo") // it fails only for a malformed name
	command := appCommand(demoApp(), cli.Config{DB: eddy.Options{InMemory: true}, Site: site}, "serve")
	command.Use, command.Short = "demo", "Serve a small live page from a database in memory"
	data := command.Flag("data")
	data.DefValue, data.Usage = "", "keep the database in this `folder`, where the other commands find it"
	command.Flag("postgres").Hidden = true // the tool does not compile it
	return command
}
