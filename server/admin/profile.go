package admin

import (
	"cmp"
	"io"
	"net/http"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"

	"github.com/eddy/eddy/eddytype"
)

// serveProfile stands in for net/http/pprof, whose import would also offer the
// profiles with no token on the application's http.DefaultServeMux.
func (h *Handler) serveProfile(w http.ResponseWriter, r *http.Request) {
	var err error
	switch name := r.PathValue("name"); {
	case name == "profile":
		err = h.record(w, r, pprof.StartCPUProfile, pprof.StopCPUProfile)
	case name == "trace":
		err = h.record(w, r, trace.Start, trace.Stop)
	case pprof.Lookup(name) != nil:
		debug, _ := strconv.Atoi(r.FormValue("debug")) // anything else means the binary form
		_ = pprof.Lookup(name).WriteTo(w, debug)       // the client has gone
	default:
		err = eddytype.Errorf(eddytype.CodeNotFound, "there is no profile %.60q; ask for profile, heap, allocs, goroutine or trace", name)
	}
	if err != nil {
		fail(w, err)
	}
}

func (h *Handler) record(w io.Writer, r *http.Request, start func(io.Writer) error, stop func()) error {
	seconds, err := strconv.ParseFloat(cmp.Or(r.FormValue("seconds"), "10"), 64)
	if inRange := seconds > 0 && seconds <= 300; err != nil || !inRange {
		return eddytype.Errorf(eddytype.CodeInvalidArguments, "seconds must be above 0 and at most 300")
	}
	if err := start(w); err != nil {
		return err
	}
	defer stop()
	select {
	case <-time.After(time.Duration(seconds * float64(time.Second))):
	case <-r.Context().Done():
	case <-h.closed:
	}
	return nil
}
