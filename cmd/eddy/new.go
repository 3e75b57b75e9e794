package main

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

// The Go files of the starter end in .txt, or they would be a package of this module.
//
//go:embed all:starter
var starterFiles embed.FS

func newCommand() *cobra.Command {
	var module, checkout string
	command := &cobra.Command{
		Use:   "new FOLDER",
		Short: "Write a small application, with a page and a test",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			if err := checkVacant(dir); err != nil {
				return err
			}
			if module, err = moduleName(module, dir); err != nil {
				return err
			}
			eddy, err := findEddy(command.Context(), checkout)
			if err != nil {
				return err
			}
			files, err := starter()
			if err != nil {
				return err
			}
			files["go.mod"], files["go.sum"] = eddy.goMod(module), eddy.goSum()
			if err := writeAll(dir, files); err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Wrote an application to %s. In that folder:\n\n"+
				"  eddy dev   serves it, and rebuilds it when you save\n  go test    tests it\n", dir)
			return err
		},
	}
	command.Flags().StringVar(&module, "module", "", "module `path` (default: example.com/FOLDER)")
	command.Flags().StringVar(&checkout, "eddy", "", "use the checkout of Eddy in this `folder` (default: the Eddy that this tool was built from)")
	return command
}

// checkVacant allows a folder that holds nothing but a repository's history.
func checkVacant(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return fmt.Errorf("%s is not empty; name a new or empty folder", dir)
		}
	}
	return err
}

var (
	modulePath = regexp.MustCompile(`^\w([\w.~-]*[\w~-])?(/\w([\w.~-]*[\w~-])?)*$`)
	notInName  = regexp.MustCompile(`[^\w-]+`)
)

func moduleName(asked, dir string) (string, error) {
	if asked == "" {
		// The prefix keeps a folder named "log" or "test" apart from the standard library.
		return "example.com/" + cmp.Or(strings.Trim(notInName.ReplaceAllString(filepath.Base(dir), "-"), "-"), "app"), nil
	}
	if !modulePath.MatchString(asked) {
		return "", fmt.Errorf("%q is not a module path; write it like example.com/notes", asked)
	}
	return asked, nil
}

// starter returns the files of a new application by their paths, but for its module's.
func starter() (files map[string][]byte, err error) {
	files = map[string][]byte{}
	if files["site/eddy.js"], err = demoFiles.ReadFile("demo/eddy.js"); err != nil {
		return nil, err
	}
	return files, fs.WalkDir(starterFiles, "starter", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimSuffix(strings.TrimPrefix(path, "starter/"), ".txt")], err = starterFiles.ReadFile(path)
		}
		return err
	})
}

func writeAll(dir string, files map[string][]byte) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}
