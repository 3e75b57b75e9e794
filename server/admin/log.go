package admin

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/eddy/eddy/internal/remote"
)

// NewLogger returns a logger that passes its records on to next, and keeps the
// latest. If it is a database's logger, that database's [Handler] shows them.
func NewLogger(next slog.Handler) *slog.Logger {
	return slog.New(&recorder{next: next, journal: new(journal)})
}

// recorder is the handler of a logger from NewLogger.
type recorder struct {
	next    slog.Handler
	journal *journal
	fields  []remote.Field
	group   string
}

func (r *recorder) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || r.next.Enabled(ctx, level)
}

func (r *recorder) Handle(ctx context.Context, record slog.Record) error {
	fields := slices.Clone(r.fields)
	for attr := range record.Attrs {
		fields = appendField(fields, r.group, attr)
	}
	r.journal.add(remote.Entry{Time: record.Time, Level: record.Level.String(), Message: clip(record.Message, fieldBytes), Fields: fields})
	if !r.next.Enabled(ctx, record.Level) {
		return nil
	}
	return r.next.Handle(ctx, record)
}

func (r *recorder) WithAttrs(attrs []slog.Attr) slog.Handler {
	fields := slices.Clone(r.fields)
	for _, attr := range attrs {
		fields = appendField(fields, r.group, attr)
	}
	return &recorder{r.next.WithAttrs(attrs), r.journal, fields, r.group}
}

func (r *recorder) WithGroup(name string) slog.Handler {
	return &recorder{r.next.WithGroup(name), r.journal, r.fields, r.group + name + "."}
}

// fieldBytes bounds one text of an entry. It leaves room for a panic's stack.
const fieldBytes = 8 << 10

func appendField(fields []remote.Field, group string, attr slog.Attr) []remote.Field {
	return append(fields, remote.Field{Name: group + attr.Key, Value: clip(attr.Value.Resolve().String(), fieldBytes)})
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}

// journal holds the latest entries in a ring.
type journal struct {
	mu    sync.Mutex
	ring  [1000]remote.Entry
	total int
}

func (j *journal) add(entry remote.Entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ring[j.total%len(j.ring)] = entry
	j.total++
}

// after returns what is left of the entries after the first seen, and how many there have been.
func (j *journal) after(seen int) (entries []remote.Entry, total int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := max(seen, j.total-len(j.ring)); i < j.total; i++ {
		entries = append(entries, j.ring[i%len(j.ring)])
	}
	return entries, j.total
}
