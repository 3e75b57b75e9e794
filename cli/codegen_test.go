package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eddy/eddy"
)

func TestCodegenKeepsItsFileCurrent(t *testing.T) {
	app := eddy.New()
	declare := func(name string) {
		eddy.Query(app, name, func(*eddy.Reader, eddy.None) (int, error) { return 0, nil })
	}
	path := filepath.Join(t.TempDir(), "src", "api.gen.ts")
	run := func(wantErr string, flags ...string) {
		t.Helper()
		command := codegenCommand(app)
		command.SetArgs(append(flags, path))
		command.SetOut(io.Discard)
		command.SetErr(io.Discard)
		if err := command.Execute(); (err == nil) != (wantErr == "") || err != nil && !strings.Contains(err.Error(), wantErr) {
			t.Fatalf("codegen %v: got error %v, want %q", flags, err, wantErr)
		}
	}

	declare("first")
	run("missing or out of date", "--check")
	run("")
	run("", "--check")

	declare("second")
	run("missing or out of date", "--check")
	run("missing or out of date", "--check") // the first check wrote nothing
	run("")
	run("", "--check")

	if err := os.WriteFile(path, []byte("export const mine = 1;\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	run("not written by codegen")

	declare("second")
	run("the name is taken")
}
