// Command eddy is the tool that needs no application of your own.
package main

import (
	"github.com/spf13/cobra"

	"github.com/eddy/eddy/cli"
)

func main() {
	root := &cobra.Command{Use: "eddy", Short: "Eddy is a reactive database for Go", SilenceUsage: true}
	root.AddCommand(demoCommand())
	cli.Execute(root)
}
