package rowfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eddy/eddy/internal/value"
)

// jsonSource yields objects that follow one another, and the objects in arrays that do.
type jsonSource struct {
	*converter
	lines   lineCounter
	decoder *jsontext.Decoder
}

func newJSONSource(r io.Reader, c *converter) *jsonSource {
	s := &jsonSource{converter: c, lines: lineCounter{line: 1}}
	s.decoder = jsontext.NewDecoder(io.TeeReader(r, &s.lines.ahead), jsontext.AllowInvalidUTF8(true))
	return s
}

func (s *jsonSource) next() (value.JSON, int, error) {
	d := s.decoder
	for kind := d.PeekKind(); kind == ']' || kind == '[' && d.StackDepth() == 0; kind = d.PeekKind() {
		if _, err := d.ReadToken(); err != nil {
			return s.fail(err)
		}
	}
	text, err := d.ReadValue()
	if err != nil {
		return s.fail(err)
	}
	line := s.lines.at(d.InputOffset() - int64(len(text)))
	switch row := value.JSON(text); {
	case !utf8.Valid(text):
		return "", line, errEncoding
	case row.Kind() != value.KindObject:
		return "", line, fmt.Errorf("a row must be an object, not %v; if this is CSV, pass --format csv", row.Kind())
	default:
		row, err = s.jsonRow(row)
		return row, line, err
	}
}

func (s *jsonSource) fail(err error) (value.JSON, int, error) {
	offset := s.decoder.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, fmt.Errorf("this is not valid JSON: %w", syntax.Err)
		if errors.Is(err, jsontext.ErrDuplicateName) {
			err = within(syntax.JSONPointer.LastToken(), errTwice)
		} else if !errors.Is(err, io.ErrUnexpectedEOF) {
			err = fmt.Errorf("%w; JSON has no comments, NaN, single quotes or comma before a closing bracket", err)
		}
	}
	return "", s.lines.at(offset), err
}

// lineCounter turns rising offsets into lines.
type lineCounter struct {
	// ahead is the text from offset on, as far as it has been read.
	ahead  bytes.Buffer
	offset int64
	line   int
}

func (l *lineCounter) at(offset int64) int {
	passed := l.ahead.Next(int(max(offset-l.offset, 0)))
	l.offset += int64(len(passed))
	l.line += bytes.Count(passed, []byte("\n"))
	return l.line
}
