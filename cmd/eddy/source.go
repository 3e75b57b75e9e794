package main

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// source is the files of one module that go into a build. Looking at them again
// and again works on every file system, and with every editor's way of saving.
type source struct {
	root, pkg string
	// embedded holds the patterns of the go:embed lines, as full paths.
	embedded []string
}

func findSource(ctx context.Context, pkg string) (*source, error) {
	out, err := goTool(ctx, "env", "GOMOD")
	modFile := strings.TrimSpace(string(out))
	if err == nil && filepath.Base(modFile) != "go.mod" {
		err = errors.New("this folder is in no Go module; go to an application's folder, or make one with \"eddy new\"")
	}
	return &source{root: filepath.Dir(modFile), pkg: pkg}, err
}

// findEmbedded keeps the old patterns if the source is too broken to tell.
func (s *source) findEmbedded(ctx context.Context) {
	const format = `{{if and .Module .Module.Main}}{{range .EmbedPatterns}}{{$.Dir}}{{"\t"}}{{.}}{{"\n"}}{{end}}{{end}}`
	out, err := goTool(ctx, "list", "-e", "-deps", "-f", format, s.pkg)
	if err != nil {
		return
	}
	s.embedded = nil
	for line := range strings.Lines(string(out)) {
		dir, pattern, _ := strings.Cut(strings.TrimSpace(line), "\t")
		s.embedded = append(s.embedded, filepath.Join(dir, strings.TrimPrefix(pattern, "all:")))
	}
}

// stamp changes whenever one of the files does.
func (s *source) stamp() string {
	hash := fnv.New128a()
	// What cannot be read is left out here, and reported by the build if it matters.
	_ = filepath.WalkDir(s.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == s.root {
			return nil
		}
		name := entry.Name()
		switch skipped := name[0] == '.' || name == "node_modules"; {
		case skipped && entry.IsDir():
			return fs.SkipDir
		case skipped || entry.IsDir() || !isGoSource(name) && !s.embeds(path):
			return nil
		}
		if info, err := os.Stat(path); err == nil {
			_, _ = fmt.Fprintln(hash, path, info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return string(hash.Sum(nil))
}

func isGoSource(name string) bool {
	return name == "go.mod" || name == "go.sum" || strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
}

// embeds reports whether a pattern names the file, or a folder above it.
func (s *source) embeds(path string) bool {
	for ; len(path) > len(s.root); path = filepath.Dir(path) {
		if slices.ContainsFunc(s.embedded, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, path) // the compiler refuses a malformed one
			return matched || pattern == path
		}) {
			return true
		}
	}
	return false
}
