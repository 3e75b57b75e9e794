package eddysql

import (
	"github.com/ncruces/go-sqlite3"

	"github.com/eddy/eddy/internal/value"
)

// memo stands in for the automatic index that SQLite makes for a plain table, but
// not for a virtual one. Without it, a join on columns with no index would scan
// the same intervals once for each outer row.
//
// A cursor that is started on the same intervals again files each row that it meets
// by those columns. From then on it gives the rows under the key that is asked
// for, and goes on with its one scan from where that stopped. So it reads, and
// depends on, no more than it would have. The zero memo is off.
type memo struct {
	columns []*column
	rows    map[string][]value.JSON
	bytes   int
}

// maxMemoBytes bounds the memos of one statement. Past it, cursors just scan.
const maxMemoBytes = 64 << 20

// memoKey returns the key of the rows that can equal args.
func memoKey(columns []*column, args []sqlite3.Value) (_ string, err error) {
	key := make([]byte, 0, 64)
	for i := 0; i < len(columns) && err == nil; i++ {
		key, err = columns[i].appendEqual(key, args[i])
	}
	return string(key), err
}

// add files a row, if the memo is on.
func (m *memo) add(r *run, row value.JSON) {
	if m.rows == nil {
		return
	}
	key := make([]byte, 0, 64)
	for _, c := range m.columns {
		v := row.Get(c.path)
		if v.Kind() == value.KindNull { // which equals nothing
			return
		}
		key = value.AppendKey(key, v)
	}
	m.rows[string(key)] = append(m.rows[string(key)], row.Clone())
	size := 100 + len(key) + len(row)
	m.bytes += size
	if r.memoBytes += size; r.memoBytes > maxMemoBytes {
		*m = memo{} // its bytes stay counted, so no other memo gets far
	}
}

func (m *memo) stop(r *run) {
	r.memoBytes -= m.bytes
	*m = memo{}
}
