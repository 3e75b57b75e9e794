//go:build unix

package eddypg_test

import (
	"os"
	"testing"

	"github.com/eddy/eddy/eddytest"
	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/pgtest"
)

// testdata/format1 is pg_dump's copy of a fleet's database, and the folder of a node
// that stopped two commits before its end. Every later version must open both.
func TestFormat1KeepsOpening(t *testing.T) {
	t.Parallel()
	url, s, dir := pgtest.Database(t), newShop(), t.TempDir()
	s.items.Unique("by_name", "name")
	dump, err := os.ReadFile("testdata/format1/postgres.sql")
	must(t, err)
	execSQL(t, url, string(dump))
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1/node")))

	behind, fresh := openIn(t, s.App, url, dir), open(t, s.App, url)
	s.wantNames(t, behind, "early late")
	_, err = s.put.Call(patient(t), fresh, "late")
	wantCode(t, err, eddytype.CodeNotUnique)
	eddytest.Call(t, behind, s.put, "today")
	s.wantNames(t, fresh, "early late today")
}
