package store

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/eddy/eddy/internal/value"
)

func TestSorterMergesItsRuns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := sorter{scratch: &scratch{dir: t.TempDir()}, limit: 1 << 10}
	var want, got [][2]string
	for range 2000 {
		key := "k" + strings.Repeat("\x00", random.IntN(20)) + strings.Repeat("a", random.IntN(3))
		kind, v := byte(random.IntN(3)), fmt.Sprint(random.IntN(100))
		if err := s.add(key, kind, []byte(v)); err != nil {
			t.Fatal(err)
		}
		want = append(want, [2]string{key, string(kind) + v})
	}
	err := s.merge(func(key []byte, kind byte, v []byte) error {
		got = append(got, [2]string{string(key), string(kind) + string(v)})
		return nil
	})
	slices.SortFunc(want, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	if err != nil || len(s.runs) < 10 || !slices.Equal(got, want) {
		t.Fatalf("%d runs gave %d records, in order: %t; error %v", len(s.runs), len(got), slices.Equal(got, want), err)
	}
}

// loadedStore has the rows a, b and c, of which b is too large for its index entries.
func loadedStore(t *testing.T) (*Store, *Table) {
	t.Helper()
	type row struct {
		ID      string  `json:"_id"`
		Created float64 `json:"_creationTime"`
		Name    string  `json:"name"`
	}
	rowType, _ := value.TypeOf(reflect.TypeFor[row]())
	def := TableDef{Name: "t", Type: rowType, Indexes: []IndexDef{{Name: "by_name", Columns: []value.Path{{"name"}}, Unique: true}}}
	dir := t.TempDir()
	s, first, err := Open(Options{Dir: dir, Tables: []TableDef{def}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	first.Release()
	t.Cleanup(func() { _ = s.Close(t.Context()) })
	load := s.NewLoad(dir)
	defer load.Close()
	for _, r := range []row{{"a", 1, "Ann"}, {"b", 2, strings.Repeat("B", maxCovered)}, {"c", 3, "Cy"}} {
		text, _ := value.Encode(r)
		if err := load.Add(s.Table("t"), Row{JSON: text}); err != nil {
			t.Fatal(err)
		}
	}
	if err := load.Commit(t.Context(), first.TS+1, func(float64) {}); err != nil {
		t.Fatal(err)
	}
	return s, s.Table("t")
}

func TestCheckFindsEachKindOfDamage(t *testing.T) {
	const ann = `{"_id":"a","_creationTime":1,"name":"Ann"}`
	put := func(b *pebble.Batch, table *Table, key string, row value.JSON) {
		set(b, key, table.appendRow(nil, Row{JSON: row}))
	}
	for want, damage := range map[string]func(*pebble.Batch, *Table, []string){
		"":                   func(*pebble.Batch, *Table, []string) {},
		"row a has no entry": func(b *pebble.Batch, _ *Table, keys []string) { _ = b.Delete([]byte(keys[2]), nil) },
		"belongs to no row":  func(b *pebble.Batch, _ *Table, keys []string) { _ = b.Delete([]byte(keys[0]), nil) },
		"is not JSON":        func(b *pebble.Batch, _ *Table, keys []string) { set(b, keys[0], []byte("x")) },
		"the entry of row a differs": func(b *pebble.Batch, table *Table, keys []string) {
			put(b, table, keys[1], `{"_id":"a","_creationTime":1,"name":"Old"}`)
		},
		`row a: field "name"`: func(b *pebble.Batch, table *Table, keys []string) { put(b, table, keys[0], `{"_id":"a","name":1}`) },
		"rows a and d have the same": func(b *pebble.Batch, table *Table, _ []string) {
			const twin = `{"_id":"d","_creationTime":4,"name":"Ann"}`
			for _, key := range table.keys(twin) {
				put(b, table, key, twin)
			}
		},
	} {
		s, table := loadedStore(t)
		batch := s.db.NewBatch()
		damage(batch, table, table.keys(ann))
		if err := commit(batch, pebble.NoSync); err != nil {
			t.Fatal(err)
		}
		snapshot, rows, problems := s.snapshot(0), 0, ""
		err := snapshot.Check(t.Context(), table, func(Row) { rows++ }, func(p string) { problems += p + "\n" })
		snapshot.Release()
		if err != nil || !strings.Contains(problems, want) || want == "" && (problems != "" || rows != 3) {
			t.Errorf("want %q, got %d rows, %q, %v", want, rows, problems, err)
		}
	}
}

func TestDamagedBackupsAreRefused(t *testing.T) {
	s, _ := loadedStore(t)
	snapshot := s.snapshot(0)
	defer snapshot.Release()
	var file bytes.Buffer
	if err := snapshot.Backup(t.Context(), &file); err != nil {
		t.Fatal(err)
	}
	whole := file.Bytes()
	for cut := range whole {
		if VerifyBackup(t.Context(), bytes.NewReader(whole[:cut])) == nil {
			t.Fatalf("the first %d bytes of %d pass for a backup", cut, len(whole))
		}
	}
	dir := t.TempDir()
	for _, at := range []int{len(whole) / 2, len(whole) - 1} {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 1
		if err := Restore(t.Context(), dir, bytes.NewReader(flipped)); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Fatalf("with byte %d changed: %v", at, err)
		}
	}
	// The failures left nothing in the way, and what a crash leaves is cleared.
	leftover := (&scratch{dir: dir, paths: make([]string, 9)}).newPath()
	if err := os.WriteFile(leftover, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var again bytes.Buffer
	if err := Restore(t.Context(), dir, bytes.NewReader(whole)); err != nil {
		t.Fatal(err)
	}
	if err := BackupFolder(t.Context(), dir, &again); err != nil || !bytes.Equal(again.Bytes(), whole) {
		t.Fatalf("the restored folder differs: %v", err)
	}
	if _, err := os.Stat(leftover); err == nil {
		t.Fatal("a scratch file outlived Open")
	}
}
