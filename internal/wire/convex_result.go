package wire

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/eddy/eddy/eddytype"
	"github.com/eddy/eddy/internal/result"
	"github.com/eddy/eddy/internal/value"
)

const (
	// codeUnsendable is the code of a result that a Convex client cannot be given.
	codeUnsendable = "UNSENDABLE_RESULT"
	maxConvexKey   = 1024
	// refusalMark leads a cached encoding that is the text of an error. No JSON begins with it.
	refusalMark = "!"
)

var (
	errTimestamp  = errors.New("a timestamp is the base64 of 8 little-endian bytes, below 2^63")
	errResultLost = eddytype.Errorf(codeUnsendable, "the mutation took effect, but its result was too large to keep across a reconnect; return less")
	errNoPage     = eddytype.Errorf(codeUnsendable, "a query that is given paginationOpts must return a page")
)

// CheckConvex fails if j holds a key on which a Convex client would throw.
func CheckConvex(j value.JSON) error {
	// One pass over the strings, since Members would cross a value once for each level above it.
	for text := string(j); ; {
		start := strings.IndexByte(text, '"')
		if start < 0 {
			return nil
		}
		end := start + 1
		for ; text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		quoted := value.JSON(text[start : end+1])
		if text = strings.TrimLeft(text[end+1:], " \t\r\n"); !strings.HasPrefix(text, ":") {
			continue
		}
		// A tag has one $, and a user's key has had its first doubled.
		key, _ := quoted.Text()
		if len(key) > maxConvexKey || strings.HasPrefix(key, "$$") || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
			return eddytype.Errorf(codeUnsendable, "a Convex client cannot read the key %.60q; use at most %d printable ASCII characters, with no $ first",
				strings.TrimPrefix(key, "$"), maxConvexKey)
		}
	}
}

// ConvexResult is a value or a failure as a Convex client gets it.
type ConvexResult struct {
	Err error
	// The value is text, which subscribers share, and then tail.
	text []byte
	tail string
}

// ConvexResultOf encodes v, once for all who ask.
func ConvexResultOf(v *result.Version) ConvexResult {
	return encodeOnce(v, formatConvex, func(root result.Node) ([]byte, error) {
		return root.AppendJSON(make([]byte, 0, root.Size())), nil
	})
}

func encodeOnce(v *result.Version, format result.Format, encode func(result.Node) ([]byte, error)) ConvexResult {
	if v.Err != nil {
		return ConvexResult{Err: v.Err}
	}
	text := v.Difference(v, format, func(_, root result.Node) []byte {
		text, err := encode(root)
		if err == nil {
			err = CheckConvex(value.JSON(text))
		}
		if err != nil {
			return []byte(refusalMark + err.Error())
		}
		return text
	})
	if why, refused := bytes.CutPrefix(text, []byte(refusalMark)); refused {
		return ConvexResult{Err: eddytype.Errorf(codeUnsendable, "%s", why)}
	}
	return ConvexResult{text: text}
}

// ConvexPage is a page whose cursors are yet to be said, since they differ by subscriber.
type ConvexPage struct {
	// Next is the page's own NextCursor.
	Next string
	// members is an open object with all that is not about the page's end.
	members []byte
}

// ConvexPageOf encodes the rows of the page in v, once for all who ask.
func ConvexPageOf(v *result.Version) (ConvexPage, error) {
	r := encodeOnce(v, formatConvexPage, func(root result.Node) ([]byte, error) {
		page := result.AsObject(root)
		if page == nil {
			return nil, errNoPage
		}
		var next value.JSON
		text, hasRows := append(make([]byte, 0, root.Size()), '{'), false
		for i, name := range page.Names {
			switch name {
			case "nextCursor":
				next = result.JSON(page.Values[i])
			case "hasMore", "scanCapped":
			default:
				text, hasRows = page.Values[i].AppendJSON(value.AppendName(text, name)), hasRows || name == "page"
			}
		}
		if !hasRows || next == "" {
			return nil, errNoPage
		}
		return append(append(text, '\n'), next...), nil
	})
	if r.Err != nil {
		return ConvexPage{}, r.Err
	}
	cut := bytes.LastIndexByte(r.text, '\n')
	next, _ := value.JSON(r.text[cut+1:]).Text()
	return ConvexPage{next, r.text[:cut]}, nil
}

// ConvexEnd is the cursor that lies after all rows. No sealed cursor is so short.
const ConvexEnd = "end"

// Emptied returns the page with no rows.
func (ConvexPage) Emptied() ConvexPage { return ConvexPage{members: []byte(`{"page":[]`)} }

// Ending returns the page as reaching to end. Split, unless empty, is where the client
// may cut it in two. It must if the page is partial, which lacks the rows after split.
func (p ConvexPage) Ending(end, split string, partial bool) ConvexResult {
	tail := strconv.AppendBool(append(make([]byte, 0, 256), `,"isDone":`...), end == ConvexEnd)
	if tail = appendString(tail, "continueCursor", end); split != "" {
		tail = appendString(tail, "splitCursor", split)
	}
	if partial {
		tail = appendString(tail, "pageStatus", "SplitRequired")
	}
	return ConvexResult{text: p.members, tail: string(append(tail, '}'))}
}

// Reply returns the body that answers a call over HTTP.
func (r ConvexResult) Reply() value.JSON {
	status := "success"
	if r.Err != nil {
		status = "error"
	}
	copied := func(dst, text []byte) []byte { return append(dst, text...) }
	return value.JSON(append(r.appendMembers(appendString([]byte{'{'}, "status", status), copied), '}'))
}

func (r ConvexResult) appendMembers(dst []byte, appendText func(dst, text []byte) []byte) []byte {
	if r.Err != nil {
		return FailureOf(r.Err).appendConvex(dst, "errorMessage")
	}
	return append(appendText(value.AppendName(dst, "value"), r.text), r.tail...)
}

// appendConvex leads the text with the code, for which the protocol has no other place.
func (f Failure) appendConvex(dst []byte, name string) []byte {
	text := f.Code + ": " + f.Text
	if err := CheckConvex(f.Data); err != nil {
		return appendString(dst, name, text+" (its data is left out: "+err.Error()+")")
	}
	if dst = appendString(dst, name, text); f.Data != "" {
		dst = appendJSON(dst, "errorData", f.Data)
	}
	return dst
}
