package wire

import (
	"strconv"
	"time"

	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

// The server's messages are appended piece by piece, since their large parts
// are encoded already and their small parts are written for every subscriber.

// appendType opens an object.
func appendType(dst []byte, messageType string) []byte {
	return append(append(append(dst, `{"type":"`...), messageType...), '"')
}

func appendInt(dst []byte, name string, n int64) []byte {
	return strconv.AppendInt(value.AppendName(dst, name), n, 10)
}

func appendString(dst []byte, name, s string) []byte {
	return value.AppendString(value.AppendName(dst, name), s)
}

func appendJSON(dst []byte, name string, j value.JSON) []byte {
	return append(value.AppendName(dst, name), j...)
}

// Response is the outcome of a Call.
type Response struct {
	RequestID string
	// Value is missing only from a replay whose value was too large to keep.
	Value    value.JSON
	TS       int64
	Replayed bool
	// Failure is nil on success. It has no code if the mutation may be sent again.
	Failure *Failure
}

func (r Response) appendStart(dst []byte, messageType string) []byte {
	dst = appendString(appendType(dst, messageType), "requestId", r.RequestID)
	dst = appendJSON(dst, "success", value.Bool(r.Failure == nil))
	switch {
	case r.Failure != nil:
		return r.Failure.appendMembers(dst)
	case r.Replayed && r.Value == "":
		return appendJSON(dst, "valueMissing", "true")
	}
	return appendJSON(dst, "value", r.Value.OrNull())
}

// MutationResponse adds the answer to a Mutation.
func (f *Frames) MutationResponse(r Response) {
	dst := r.appendStart(f.buf, TypeMutationResponse)
	if r.Failure == nil {
		if dst = appendInt(dst, "ts", r.TS); r.Replayed {
			dst = appendJSON(dst, "replayed", "true")
		}
	}
	f.end(append(dst, '}'))
}

// ActionResponse adds the answer to an Action.
func (f *Frames) ActionResponse(r Response) {
	f.end(append(r.appendStart(f.buf, TypeActionResponse), '}'))
}

// ConnectAck adds the answer to a handshake. There is a receipt for each of held.
func (f *Frames) ConnectAck(deploymentID string, held []Stamp, receipts []Receipt) {
	dst := appendJSON(appendType(f.buf, TypeConnectAck), "known", "true")
	dst = append(value.AppendName(appendString(dst, "deploymentId", deploymentID), "results"), '[')
	for i, r := range receipts {
		dst = appendString(append(value.Comma(dst), '{'), "clientId", held[i].ClientID)
		dst = appendString(appendInt(dst, "seq", held[i].Seq), "verdict", string(r.Verdict))
		switch {
		case r.Verdict == Applied && r.Value == "":
			dst = appendJSON(appendInt(dst, "commitTs", r.TS), "valueMissing", "true")
		case r.Verdict == Applied:
			dst = appendJSON(appendInt(dst, "commitTs", r.TS), "value", r.Value)
		case r.Verdict != Unknown:
			dst = r.Failure.appendMembers(dst)
		}
		dst = append(dst, '}')
	}
	f.end(append(dst, "]}"...))
}

// appendOrNull writes the empty string as null.
func appendOrNull(dst []byte, name, s string) []byte {
	if s == "" {
		return appendJSON(dst, name, value.Null)
	}
	return appendString(dst, name, s)
}

// AuthAck adds the answer to a SetAuth that was accepted. The zero expiry is none.
func (f *Frames) AuthAck(subject string, expiry time.Time) {
	dst := appendOrNull(appendType(f.buf, TypeAuthAck), "subject", subject)
	if !expiry.IsZero() {
		dst = appendInt(dst, "expiresIn", max(1, time.Until(expiry).Milliseconds()))
	}
	f.end(append(dst, '}'))
}

// AuthError adds the notice that the client's token is no good.
func (f *Frames) AuthError(failure Failure) {
	f.end(append(failure.appendMembers(appendType(f.buf, TypeAuthError)), '}'))
}

// Broadcast adds what another client has published.
func (f *Frames) Broadcast(p Publish, sender string) {
	dst := appendJSON(appendString(appendType(f.buf, TypeBroadcast), "topic", p.Topic), "event", p.Event)
	f.end(append(appendOrNull(dst, "sender", sender), '}'))
}

// BroadcastError adds the reason why the client's broadcast went to nobody.
func (f *Frames) BroadcastError(topic string, failure Failure) {
	f.end(append(failure.appendMembers(appendString(appendType(f.buf, TypeBroadcastError), "topic", topic)), '}'))
}

// Ping adds the message that shows a quiet connection to be alive.
func (f *Frames) Ping() { f.end(append(appendType(f.buf, TypePing), '}')) }

// Whole adds a result in the form that a watch over HTTP has.
func (f *Frames) Whole(v *result.Version, ts int64) {
	if v.Err != nil {
		f.Failure(FailureOf(v.Err))
		return
	}
	f.end(append(appendInt(f.gaps.appendNode(append(f.buf, `{"value":`...), v.Root), "ts", ts), '}'))
}

// Failure adds an error in the form that it has over HTTP.
func (f *Frames) Failure(failure Failure) {
	f.end(append(failure.appendMembers(append(f.buf, '{')), '}'))
}

// Fatal adds the message that says why the connection is about to close.
func (f *Frames) Fatal(why Failure) {
	dst := appendString(appendString(appendType(f.buf, TypeFatalError), "message", why.Text), "code", why.Code)
	if why.Data != "" {
		dst = appendJSON(dst, "data", why.Data)
	}
	f.end(append(dst, '}'))
}
