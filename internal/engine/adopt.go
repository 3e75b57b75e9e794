package engine

// Adopt puts e behind a new *eddy.DB. It is for tests that open an engine with
// options that an application cannot set, such as a faulty file system.
func Adopt(db interface{ adopt(Handle) }, e *Engine) { db.adopt(NewHandle(e, e.System)) }

func (h *Handle) adopt(other Handle) { *h = other }
