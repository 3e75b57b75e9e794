package wire

import (
	"cmp"
	"errors"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/value"
)

// Failure is an error as a client sees it.
type Failure struct {
	Text string     `json:"error"`
	Code string     `json:"code"`
	Data value.JSON `json:"data,omitempty"`
}

// FailureOf returns what a client may know of err. Every error leaves the
// server through here, so the text of an internal one never does.
func FailureOf(err error) Failure {
	shown, ok := errors.AsType[*eddytype.Error](err)
	if !ok {
		return Failure{Text: "internal error; see the server's log", Code: eddytype.CodeInternal}
	}
	f := Failure{Text: shown.Message, Code: cmp.Or(shown.Code, "ERROR")}
	if shown.Data != nil {
		f.Data, _ = value.Encode(shown.Data) // the code and text still serve without it
	}
	return f
}

// Err returns the failure as an *eddytype.Error.
func (f Failure) Err() error {
	data, err := value.Decode[any](f.Data)
	if err != nil {
		return err
	}
	return &eddytype.Error{Code: f.Code, Message: f.Text, Data: data}
}

func (f Failure) appendMembers(dst []byte) []byte {
	if dst = appendString(dst, "error", f.Text); f.Code != "" {
		dst = appendString(dst, "code", f.Code)
	}
	if f.Data != "" {
		dst = appendJSON(dst, "data", f.Data)
	}
	return dst
}
