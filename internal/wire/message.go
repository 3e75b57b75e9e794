// Package wire makes and applies the messages of the sync protocol, which
// docs/protocol.md describes. It does no I/O, and serves both the server and
// the Go client.
package wire

import (
	"errors"
	"fmt"

	"github.com/eddy/eddy/internal/value"
)

// Conn carries whole messages between a client and a server, in order.
type Conn interface {
	// Read waits for the next message and passes it to receive, which must not
	// keep it. One goroutine at a time may call Read.
	Read(receive func(message []byte)) error
	// Write sends the messages and does not keep them. It blocks while the
	// other side is not reading. One goroutine at a time may call Write.
	Write(messages ...[]byte) error
	// Close ends the connection, and any Read or Write under way.
	Close() error
}

// The types of the messages that a client sends.
const (
	TypeConnect        = "Connect"
	TypeModifyQuerySet = "ModifyQuerySet"
	TypeMutation       = "Mutation"
)

// The types of the messages that a server sends.
const (
	TypeTransition       = "Transition"
	TypePush             = "Push"
	TypeMutationResponse = "MutationResponse"
	TypeFatalError       = "FatalError"
)

// The types of the modifications in a Transition.
const (
	typeUpdated   = "QueryUpdated"
	typeDiff      = "QueryDiff"
	typePatched   = "QueryPatched"
	typeUnchanged = "QueryUnchanged"
	typeFailed    = "QueryFailed"
	typeRemoved   = "QueryRemoved"
)

// ClientMessage is a message of any type from a client.
type ClientMessage struct {
	Type string `json:"type"`
	Call
	Features
	QuerySetChange
}

// Features are what a client announces in Connect.
type Features struct {
	RowDiffs bool `json:"supportsQueryDiff"`
	// Patches stands for all of Eddy's extensions.
	Patches bool `json:"supportsPatch"`
}

// Call asks for a function to be run once.
type Call struct {
	RequestID string     `json:"requestId"`
	Function  string     `json:"udfPath"`
	Args      value.JSON `json:"args"`
}

// QuerySetChange is the body of a ModifyQuerySet.
type QuerySetChange struct {
	Add    []Add   `json:"add"`
	Remove []int64 `json:"remove"`
}

// Add subscribes to a query, or replaces the subscription with its id.
type Add struct {
	QueryID  int64      `json:"queryId"`
	Function string     `json:"udfPath"`
	Args     value.JSON `json:"args"`
	// ResultHash is the hash of the result that the client still holds.
	ResultHash *string `json:"resultHash,omitempty"`
	// Pin is the last pin that the client was given for this subscription.
	Pin *string `json:"pin,omitempty"`
}

// Version is where a connection's chain of transitions stands.
type Version struct {
	QuerySet int64 `json:"querySet"`
	TS       int64 `json:"ts"`
}

// ServerMessage is a message of any type from a server.
type ServerMessage struct {
	Type string `json:"type"`

	// N counts the Transitions and Pushes before this one.
	N             int64          `json:"n"`
	Start         Version        `json:"startVersion"`
	End           Version        `json:"endVersion"`
	Modifications []Modification `json:"modifications"`

	// Elapsed is how far a Push moves the timestamp.
	Elapsed int64          `json:"dt"`
	Patches [][]value.JSON `json:"q"`

	RequestID string     `json:"requestId"`
	Success   bool       `json:"success"`
	Value     value.JSON `json:"value"`
	TS        int64      `json:"ts"`
	Failure

	Message string `json:"message"`
}

// Modification is what a Transition says about one query.
type Modification struct {
	Type    string     `json:"type"`
	QueryID int64      `json:"queryId"`
	Hash    string     `json:"hash"`
	Pin     *string    `json:"pin"`
	Value   value.JSON `json:"value"`

	Ops []value.JSON `json:"ops"`

	Reset    value.JSON  `json:"reset"`
	Changes  []RowChange `json:"changes"`
	Checksum string      `json:"checksum"`

	Failure
}

// Parse reads one message. The result shares no memory with text.
func Parse[M ClientMessage | ServerMessage](text []byte) (*M, error) {
	j, ok := value.Parse(text)
	if !ok {
		return nil, errors.New("malformed message: it is not JSON")
	}
	message := new(M)
	if err := (value.Decoder{}).Decode(j, message); err != nil {
		return nil, fmt.Errorf("malformed message: %w", err)
	}
	return message, nil
}

// Encode returns the message of that type whose other members are body's.
func Encode(messageType string, body any) ([]byte, error) {
	members, err := value.Encode(body)
	if err != nil {
		return nil, err
	}
	message := appendType(make([]byte, 0, len(members)+32), messageType)
	if members != "{}" {
		message = append(message, ',')
	}
	return append(message, members[1:]...), nil
}
