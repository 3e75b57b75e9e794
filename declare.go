package eddy

import (
	"fmt"
	"reflect"

	"github.com/eddy/eddy/internal/engine"
	"github.com/eddy/eddy/internal/value"
)

// declaring returns the declarations, for a change. An open database would miss
// that change, or race with it.
func (a *App) declaring(what string) *engine.App {
	declared := engine.Declared(a)
	if declared.InUse() {
		panic("eddy: " + what + " is declared while the database is open; declare it before Open")
	}
	return declared
}

// fail makes Open fail, if err is not nil. Once that is too late, it panics.
func (a *App) fail(err error, what string) {
	declared := engine.Declared(a)
	if err != nil && declared.InUse() {
		panic(fmt.Errorf("eddy: %s: %w", what, err))
	}
	declared.Fail(err, "%s", what)
}

// describe returns nil for a type that cannot be encoded, and makes Open fail.
func describe[T any](app *App, what string) *value.Type {
	t, err := value.TypeOf(reflect.TypeFor[T]())
	if _, mistaken := any((*T)(nil)).(interface{ isRange() }); mistaken {
		err = errRange
	}
	app.fail(err, what)
	return t
}
