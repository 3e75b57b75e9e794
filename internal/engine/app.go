package engine

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/eddy/eddy/internal/query"
	"github.com/eddy/eddy/internal/store"
	"github.com/eddy/eddy/internal/value"
)

// App is all that an application declared. Mistakes collect until Open.
type App struct {
	Tables    []*Table
	Functions []*Function
	Relations []*Relation
	// Shapes are reads that are compiled at start only to check them.
	Shapes     []*query.Spec
	Crons      map[string]*Cron
	Migrations []*Migration
	// Dropped names tables to delete.
	Dropped []string
	Signals []string
	// RequireSignIn keeps anonymous callers to the public functions.
	RequireSignIn bool
	// Adjust, if set, lets a test choose what applications cannot, such as the file system.
	Adjust func(*Options)
	errs   []error
	// open counts the databases that read all this.
	open atomic.Int32
}

// InUse reports whether a database is open on a, which must then stay as it is.
func (a *App) InUse() bool { return a.open.Load() > 0 }

// Table declares a table.
type Table struct {
	store.TableDef
	// Validators each vet a row before it is written.
	Validators []func(row value.JSON) error
	// A caller sees the rows that pass the filters of all ReadPolicies.
	ReadPolicies []func(*Call) (*query.Filter, error)
	// WritePolicies each vet a write. A row that is absent is the missing value.
	WritePolicies []func(c *Call, before, after value.JSON) error
}

// Kind says what a function may do.
type Kind string

// The kinds of functions.
const (
	KindQuery    Kind = "query"
	KindMutation Kind = "mutation"
	KindAction   Kind = "action"
)

// Function declares a function.
type Function struct {
	Name         string
	Kind         Kind
	Args, Result *value.Type
	// An Internal function is hidden from clients, and a Public one needs no sign-in.
	Internal, Public bool
	// Attempts is how often a job of the function is tried, if not the default.
	Attempts int
	// Run takes a pointer to the arguments.
	Run func(call *Call, args any) (any, error)
}

var (
	tableName     = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)
	migrationName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_:/.-]{0,255}$`)
	functionName  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_:/.-]{0,255}$`)
)

// Fail notes a mistake in a declaration, if err is not nil.
func (a *App) Fail(err error, format string, args ...any) {
	if err != nil {
		a.errs = append(a.errs, fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err))
	}
}

// Err returns every mistake so far.
func (a *App) Err() error {
	errs := slices.Clone(a.errs)
	for _, name := range a.Dropped {
		if !tableName.MatchString(name) || slices.ContainsFunc(a.Tables, func(t *Table) bool { return t.Name == name }) {
			errs = append(errs, fmt.Errorf("table %q cannot be dropped: it is declared, or is not the application's", name))
		}
	}
	return errors.Join(errs...)
}

func checkName(name string, pattern *regexp.Regexp, taken bool) error {
	switch {
	case !pattern.MatchString(name):
		return fmt.Errorf("the name must match %v", pattern)
	case taken:
		return errors.New("the name is taken")
	}
	return nil
}

// AddTable declares t.
func (a *App) AddTable(t *Table) {
	taken := slices.ContainsFunc(a.Tables, func(other *Table) bool { return other.Name == t.Name })
	a.Fail(checkName(t.Name, tableName, taken), "table %q", t.Name)
	a.Tables = append(a.Tables, t)
}

// AddIndex declares an index of t.
func (a *App) AddIndex(t *Table, name string, columns []string, unique bool) {
	taken := name == store.IndexByID || name == store.IndexByCreation ||
		slices.ContainsFunc(t.Indexes, func(other store.IndexDef) bool { return other.Name == name })
	errs := []error{checkName(name, tableName, taken)}
	if len(columns) == 0 {
		errs = append(errs, errors.New("it needs a column"))
	}
	def := store.IndexDef{Name: name, Unique: unique}
	for i, column := range columns {
		path := value.ParsePath(column)
		switch def.Columns = append(def.Columns, path); {
		case slices.Contains(columns[:i], column):
			errs = append(errs, fmt.Errorf("column %q comes twice", column))
		case slices.Equal(path, value.CreationTimePath) || slices.Equal(path, value.IDPath):
			errs = append(errs, fmt.Errorf("leave out %q: every index ends in _creationTime and _id", column))
		case t.Type != nil:
			errs = append(errs, query.CheckOrdered(t.Type, path))
		}
	}
	a.Fail(errors.Join(errs...), "index %q of table %q", name, t.Name)
	t.Indexes = append(t.Indexes, def)
}

// AddSignal declares a signal.
func (a *App) AddSignal(name string) {
	a.Fail(checkName(name, functionName, slices.Contains(a.Signals, name)), "signal %q", name)
	a.Signals = append(a.Signals, name)
}

// AddFunction declares f.
func (a *App) AddFunction(f *Function) {
	taken := slices.ContainsFunc(a.Functions, func(other *Function) bool { return other.Name == f.Name })
	a.Fail(checkName(f.Name, functionName, taken), "%s %q", f.Kind, f.Name)
	a.Functions = append(a.Functions, f)
}
