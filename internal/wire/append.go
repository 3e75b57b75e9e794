package wire

import (
	"strconv"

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

// Frames collects outgoing messages in one buffer. Its zero value is empty.
type Frames struct {
	buf      []byte
	ends     []int
	messages [][]byte
}

func (f *Frames) end(buf []byte) { f.buf, f.ends = buf, append(f.ends, len(buf)) }

// Add adds a message that is encoded already.
func (f *Frames) Add(message []byte) { f.end(append(f.buf, message...)) }

// Messages returns what was added. It is valid until Reset.
func (f *Frames) Messages() [][]byte {
	f.messages = f.messages[:0]
	start := 0
	for _, end := range f.ends {
		f.messages, start = append(f.messages, f.buf[start:end]), end
	}
	return f.messages
}

// Size returns the length of all the messages.
func (f *Frames) Size() int { return len(f.buf) }

// Reset empties f and keeps its memory.
func (f *Frames) Reset() { f.buf, f.ends = f.buf[:0], f.ends[:0] }

// Response is the outcome of a Call.
type Response struct {
	RequestID string
	Value     value.JSON
	TS        int64
	Err       error
}

// Response adds a MutationResponse.
func (f *Frames) Response(r Response) {
	dst := appendString(appendType(f.buf, TypeMutationResponse), "requestId", r.RequestID)
	dst = appendJSON(dst, "success", value.Bool(r.Err == nil))
	if r.Err != nil {
		dst = FailureOf(r.Err).appendMembers(dst)
	} else {
		dst = appendInt(appendJSON(dst, "value", r.Value.OrNull()), "ts", r.TS)
	}
	f.end(append(dst, '}'))
}

// Fatal adds the message that says why the connection is about to close.
func (f *Frames) Fatal(reason string) {
	f.end(append(appendString(appendType(f.buf, TypeFatalError), "message", reason), '}'))
}
