//go:build unix

package pgtest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// findPrograms returns the folder that holds initdb, postgres and pg_ctl.
// test.sh looks in the same places.
func findPrograms() (string, error) {
	if dir := os.Getenv("POSTGRES_BIN"); dir != "" {
		if _, err := exec.LookPath(filepath.Join(dir, "initdb")); err != nil {
			return "", fmt.Errorf("$POSTGRES_BIN must name the folder that holds Postgres's initdb: %w", err)
		}
		return filepath.Abs(dir)
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
		return filepath.Dir(initdb), err
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Only a bad pattern fails.
	if len(found) == 0 {
		return "", errors.New("no Postgres was found: install it (apt-get install postgresql), " +
			"and put the folder that holds initdb on PATH or in $POSTGRES_BIN")
	}
	return filepath.Dir(slices.MaxFunc(found, cmp.Compare)), nil
}

// findOwner returns the user to run Postgres as, which refuses to run as root.
// Nil means this process's own.
func findOwner() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("find a user other than root to run Postgres as: %w", err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}
