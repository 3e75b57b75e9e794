package engine

import "github.com/eddy/eddy/internal/live"

// The public types of package eddy embed the structs below. That lets Eddy's
// other packages reach the engine through Declared, Of and CallOf, and shows an
// application nothing.

// Declarations is an App as an application holds it.
type Declarations struct{ app App }

func (d *Declarations) declared() *App { return &d.app }

// Declared returns what is behind an *eddy.App.
func Declared(app interface{ declared() *App }) *App { return app.declared() }

// Handle is an engine as one caller uses it.
type Handle struct {
	engine *Engine
	caller *live.Caller
}

// NewHandle returns the handle of e for caller.
func NewHandle(e *Engine, caller *live.Caller) Handle { return Handle{e, caller} }

func (h Handle) handle() Handle { return h }

// Of returns what is behind an *eddy.DB.
func Of(db interface{ handle() Handle }) (*Engine, *live.Caller) {
	h := db.handle()
	return h.engine, h.caller
}

// Scope is a Call as a function is given it.
type Scope struct{ call *Call }

// Scoped is a type that embeds a Scope.
type Scoped interface{ scope() Scope }

// NewScope returns the scope of call.
func NewScope(call *Call) Scope { return Scope{call} }

func (s Scope) scope() Scope { return s }

// CallOf returns what is behind an *eddy.Reader or *eddy.Writer.
func CallOf(s Scoped) *Call { return s.scope().call }
