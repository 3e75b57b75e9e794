package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eddy/eddy"
	"github.com/eddy/eddy/internal/codegen"
	"github.com/eddy/eddy/internal/engine"
)

func codegenCommand(app *eddy.App) *cobra.Command {
	var check bool
	command := &cobra.Command{
		Use:   "codegen [file]",
		Short: "Write the typed api for the TypeScript client (default file: api.gen.ts)",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			module, err := codegen.TypeScript(engine.Declared(app))
			if err != nil {
				return err
			}
			return updateModule(append(args, "api.gen.ts")[0], module, check)
		},
	}
	command.Flags().BoolVar(&check, "check", false, "write nothing, and fail if the file is out of date")
	return command
}

// updateModule leaves a current file untouched, so that no watcher rebuilds for it.
func updateModule(path, module string, check bool) error {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Git may have checked the file out with Windows line ends.
	switch current := strings.ReplaceAll(string(old), "\r\n", "\n"); {
	case current == module:
		return nil
	case current != "" && !strings.Contains(current, codegen.Header):
		return fmt.Errorf("%s was not written by codegen; name another file, or remove it", path)
	case check:
		return fmt.Errorf("%s is missing or out of date; run codegen without --check", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(module), 0o666)
}
