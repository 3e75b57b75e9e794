package wire

import (
	"encoding/base64"
	"encoding/binary"
	"strconv"

	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

// The types that only Convex's protocol has.
const (
	TypeAuthenticate = "Authenticate"
	TypeEvent        = "Event"
	TypeAdd          = "Add"
	TypeRemove       = "Remove"
)

// ConvexMessage is a message of any type from a Convex client.
type ConvexMessage struct {
	Type string `json:"type"`

	// These are a Connect's. Earlier counts the client's connections before this one.
	SessionID string   `json:"sessionId"`
	Observed  ConvexTS `json:"maxObservedTimestamp"`
	Earlier   int64    `json:"connectionCount"`

	// BaseVersion counts query sets in a ModifyQuerySet, and identities in an Authenticate.
	BaseVersion   int64                `json:"baseVersion"`
	NewVersion    int64                `json:"newVersion"`
	Modifications []ConvexModification `json:"modifications"`

	TokenType string `json:"tokenType"`
	Token     string `json:"value"`

	RequestID *int64 `json:"requestId"`
	ConvexCall
}

// ConvexCall names a function and its arguments.
type ConvexCall struct {
	Path      string     `json:"udfPath"`
	Args      value.JSON `json:"args"`
	Component *string    `json:"componentPath"`
}

// ConvexModification is an Add or a Remove.
type ConvexModification struct {
	Type    string  `json:"type"`
	QueryID int64   `json:"queryId"`
	Journal *string `json:"journal"`
	ConvexCall
}

// ConvexTS is a timestamp, which travels as the base64 of 8 little-endian bytes.
type ConvexTS int64

// MarshalText implements encoding.TextMarshaler.
func (ts ConvexTS) MarshalText() ([]byte, error) { return ts.append(nil), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (ts *ConvexTS) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err == nil {
		_, err = binary.Decode(raw, binary.LittleEndian, (*int64)(ts))
	}
	if err != nil || len(raw) != 8 || *ts < 0 {
		return errTimestamp
	}
	return nil
}

func (ts ConvexTS) append(dst []byte) []byte {
	var raw [8]byte
	binary.LittleEndian.PutUint64(raw[:], uint64(ts))
	return base64.StdEncoding.AppendEncode(dst, raw[:])
}

func appendConvexTS(dst []byte, ts int64) []byte {
	return append(ConvexTS(ts).append(append(value.AppendName(dst, "ts"), '"')), '"')
}

// ConvexVersion is where a Convex client's chain of transitions stands.
type ConvexVersion struct{ QuerySet, Identity, TS int64 }

func (v ConvexVersion) append(dst []byte, name string) []byte {
	dst = appendInt(append(value.AppendName(dst, name), '{'), "querySet", v.QuerySet)
	return append(appendConvexTS(appendInt(dst, "identity", v.Identity), v.TS), '}')
}

// ConvexTransition builds one Transition in place. Nothing else may be added to
// its Frames until it is finished.
type ConvexTransition struct {
	out *Frames
	dst []byte
}

// ConvexTransition begins a Transition.
func (f *Frames) ConvexTransition(start, end ConvexVersion) ConvexTransition {
	dst := end.append(start.append(appendType(f.buf, TypeTransition), "startVersion"), "endVersion")
	return ConvexTransition{f, append(dst, `,"modifications":[`...)}
}

func (t *ConvexTransition) open(modificationType string, queryID int64) []byte {
	return appendInt(appendType(value.Comma(t.dst), modificationType), "queryId", queryID)
}

// Remove answers the removal of a query.
func (t *ConvexTransition) Remove(queryID int64) { t.dst = append(t.open(typeRemoved, queryID), '}') }

// Update sends r, which is what version next shows, unless the client would see no difference.
func (t *ConvexTransition) Update(h *Held, next *result.Version, r ConvexResult, journal string) {
	last, besides := h.version, journal+r.tail
	same := !h.asked && last != nil && h.pin == besides && (Equal(last, next) || SameFailure(last, next))
	if h.version, h.pin, h.asked = next, besides, false; same {
		return
	}
	modificationType := typeUpdated
	if r.Err != nil {
		modificationType = typeFailed
	}
	dst := r.appendMembers(t.open(modificationType, h.QueryID), t.out.gaps.appendShared)
	t.dst = append(appendOrNull(dst, "journal", journal), `,"logLines":[]}`...)
}

// Finish adds the Transition, if it has modifications or is due without, and reports whether it did.
func (t *ConvexTransition) Finish(due bool) bool {
	if !due && t.dst[len(t.dst)-1] == '[' {
		t.out.buf = t.dst[:len(t.out.buf)]
		return false
	}
	t.out.end(append(t.dst, "]}"...))
	return true
}

// ConvexResponse adds the answer to a Mutation or an Action, whose RequestID is a number.
func (f *Frames) ConvexResponse(messageType string, r Response) {
	switch {
	case r.Failure != nil:
	case r.Replayed && r.Value == "":
		r.Failure = new(FailureOf(errResultLost))
	default:
		if err := CheckConvex(r.Value); err != nil {
			r.Failure = new(FailureOf(err))
		}
	}
	dst := appendJSON(appendType(f.buf, messageType), "requestId", value.JSON(r.RequestID))
	if dst = appendJSON(dst, "success", value.Bool(r.Failure == nil)); r.Failure != nil {
		dst = r.Failure.appendConvex(dst, "result")
	} else if dst = appendJSON(dst, "result", r.Value.OrNull()); messageType == TypeMutationResponse {
		dst = appendConvexTS(dst, r.TS)
	}
	f.end(append(dst, `,"logLines":[]}`...))
}

// ConvexAuthError adds the notice that a token is no good: one just offered, or else
// the one in force. Identity counts those that were accepted.
func (f *Frames) ConvexAuthError(why Failure, identity int64, offered bool) {
	dst := appendInt(appendString(appendType(f.buf, TypeAuthError), "error", why.Text), "baseVersion", identity)
	f.end(append(strconv.AppendBool(value.AppendName(dst, "authUpdateAttempted"), offered), '}'))
}

// ConvexFatal adds the message that stops a client for good.
func (f *Frames) ConvexFatal(reason string) {
	f.end(append(appendString(appendType(f.buf, TypeFatalError), "error", reason), '}'))
}
