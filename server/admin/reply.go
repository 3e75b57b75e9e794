package admin

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/remote"
	"github.com/eddy/eddy/internal/wire"
)

// Fail answers a request with err. An operator is shown even an internal error's text.
func Fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if _, ok := errors.AsType[*eddytype.Error](err); ok {
		status = http.StatusBadRequest
	}
	reply(w, status, failureOf(err))
}

func failureOf(err error) remote.Failure {
	shown := wire.FailureOf(err)
	failure := remote.Failure{Text: err.Error(), Code: shown.Code}
	if shown.Data != "" {
		failure.Data = json.RawMessage(shown.Data)
	}
	return failure
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
