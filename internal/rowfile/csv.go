package rowfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/eddy/eddy/internal/value"
)

// maxTitleLines is how far down a header is looked for.
const maxTitleLines = 30

func (o Options) separators() ([]rune, error) {
	switch given := []rune(o.Separator); {
	case len(given) == 0:
		return []rune(",;\t|"), nil
	case o.Separator == "tab" || o.Separator == `\t`:
		return []rune{'\t'}, nil
	case len(given) == 1 && !strings.ContainsRune("\"\r\n\uFFFD", given[0]):
		return given, nil
	}
	return nil, fmt.Errorf("--separator takes one character, or tab, not %q", o.Separator)
}

// layout is how a CSV file is arranged.
type layout struct {
	*converter
	separator rune
	// carriageReturns end the lines, and padded says that cells have spaces around them.
	carriageReturns, padded bool
	// headerLine counts from 1.
	headerLine int
	header     []string
}

// findLayout takes for the header the line, and the separator, that name the most fields.
func findLayout(sample []byte, c *converter) (*layout, error) {
	best, most := &layout{converter: c, carriageReturns: bytes.Count(sample, []byte("\r")) > 2*bytes.Count(sample, []byte("\n"))}, 0
	if best.carriageReturns {
		sample = bytes.ReplaceAll(sample, []byte("\r"), []byte("\n"))
	}
	separators, _ := c.separators()
	rest := sample
	for line := 1; line <= maxTitleLines && len(rest) > 0; line++ {
		for _, separator := range separators {
			cells, _ := newCSVReader(bytes.NewReader(rest), separator, true).Read()
			named := map[string]bool{} // a row of data may repeat one word
			for _, cell := range cells {
				if name, renamed := c.rename(cell); renamed {
					named[fold(cell)] = true
				} else if path, _ := locate(c.rowType, name); path != nil {
					named[path.String()] = true
				}
			}
			if len(named) > most && !bytes.HasPrefix(bytes.TrimLeft(rest, "\r"), []byte("\n")) {
				best.separator, best.headerLine, best.header, most = separator, line, cells, len(named)
			}
		}
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	if most == 0 {
		if !utf8.Valid(sample) {
			return nil, errEncoding
		}
		return nil, fmt.Errorf("none of the first %d lines is a header that names a field (%s); add one, or pass --column NAME=FIELD or --separator",
			maxTitleLines, fieldNames(c.rowType))
	}
	line := bytes.SplitN(sample, []byte("\n"), best.headerLine+1)[best.headerLine-1]
	best.padded = len(best.header) > 1 && bytes.Count(line, []byte(string(best.separator)+" ")) == len(best.header)-1
	return best, nil
}

func newCSVReader(r io.Reader, separator rune, padded bool) *csv.Reader {
	cells := csv.NewReader(r)
	// With a separator that is itself a space, trimming would swallow empty cells.
	cells.Comma, cells.FieldsPerRecord, cells.TrimLeadingSpace = separator, -1, padded && separator > ' '
	return cells
}

// newlines turns carriage returns into line feeds, byte by byte.
type newlines struct{ transform.NopResetter }

func (newlines) Transform(dst, src []byte, _ bool) (nDst, nSrc int, err error) {
	n := copy(dst, bytes.ReplaceAll(src, []byte("\r"), []byte("\n")))
	if n < len(src) {
		err = transform.ErrShortDst
	}
	return n, n, err
}

// column is a member of a row: one cell, or an object of further columns.
type column struct {
	name    string
	cell    int
	path    string
	leaf    *value.Type
	members []*column
	// optional is set for an object that is null when all its cells are empty.
	optional bool
}

type csvSource struct {
	*layout
	cells *csv.Reader
	root  column
	// unnamed are the cells that have no header, and so must be empty.
	unnamed []int
	// totalsLine is that of the latest row, if that is named like a row of totals.
	totalsLine int
	row        []byte
	err        error
}

func (l *layout) open(r io.Reader) source {
	if l.carriageReturns {
		r = transform.NewReader(r, newlines{})
	}
	// The title need not be valid CSV.
	lines := bufio.NewReaderSize(r, 64<<10)
	for range l.headerLine - 1 {
		_, _ = lines.ReadString('\n') // the sample had these lines
	}
	s := &csvSource{layout: l, cells: newCSVReader(lines, l.separator, true)}
	if _, s.err = s.cells.Read(); s.err == nil {
		s.err = s.bindHeader()
	}
	s.cells.TrimLeadingSpace, s.cells.ReuseRecord = s.cells.TrimLeadingSpace && l.padded, true
	return s
}

func (s *csvSource) bindHeader() error {
	for i, header := range s.header {
		name, renamed := s.rename(strings.TrimSpace(header))
		path, leaf := locate(s.rowType, name)
		switch {
		case !utf8.ValidString(header):
			return errEncoding
		case path != nil:
		case renamed && name != "":
			return unknownName(s.rowType, name)
		case renamed || s.Unknown == dropUnknown:
			continue
		case name == "":
			s.unnamed = append(s.unnamed, i)
			continue
		case s.Unknown == keepUnknown:
			path, leaf = value.Path{value.WrittenName(name)}, stringType
		default:
			return unknownName(s.rowType, name)
		}
		if !s.root.add(s.rowType, path, &column{cell: i, path: path.String(), leaf: leaf}) {
			return fmt.Errorf("two columns stand for the field %q; rename or remove one", path)
		}
	}
	return nil
}

// add returns false if another column has the place.
func (c *column) add(t *value.Type, path value.Path, leaf *column) bool {
	i := slices.IndexFunc(c.members, func(member *column) bool { return member.name == path[0] })
	if len(path) == 1 {
		leaf.name, c.members = path[0], append(c.members, leaf)
		return i < 0
	}
	t, _ = t.Column(path[:1])
	if i < 0 {
		i, c.members = len(c.members), append(c.members, &column{name: path[0], optional: t.Nullable()})
	}
	return c.members[i].leaf == nil && c.members[i].add(t, path[1:], leaf)
}

func (s *csvSource) next() (value.JSON, int, error) {
	if s.err != nil {
		return "", s.headerLine, s.err
	}
	for {
		cells, err := s.cells.Read()
		if parse, ok := errors.AsType[*csv.ParseError](err); ok {
			err = fmt.Errorf(`%w; a cell that holds a quote is written in quotes, with that one doubled: "5"" disk"`, parse.Err)
			return "", s.headerLine - 1 + parse.StartLine, err
		}
		if errors.Is(err, io.EOF) && s.totalsLine > 0 {
			return "", s.totalsLine, errors.New("the last row looks like one of totals; remove it, or move it up if it is data")
		}
		if len(cells) == 0 {
			return "", s.headerLine, err
		}
		line, _ := s.cells.FieldPos(0)
		if line += s.headerLine - 1; err != nil {
			return "", line, err
		}
		if !slices.ContainsFunc(cells, filled) || s.repeatsHeader(cells) {
			continue
		}
		if err = s.checkWidth(cells); err == nil {
			s.row, err = s.appendObject(s.row[:0], &s.root, cells)
		}
		if s.totalsLine = 0; namedTotals(cells) {
			if s.totalsLine = line; err != nil {
				err = fmt.Errorf("the row looks like one of totals; remove it, or if it is data: %w", err)
			}
		}
		return value.JSON(s.row), line, err
	}
}

func filled(cell string) bool { return strings.TrimSpace(cell) != "" }

var totals = regexp.MustCompile(`(?i)^\s*(grand |sub)?(total|sum)s?:?\s*$`)

// namedTotals looks at the first cell that is filled. One word alone may be data.
func namedTotals(cells []string) bool {
	first := cells[slices.IndexFunc(cells, filled)]
	return len(cells) > 1 && totals.MatchString(first)
}

// repeatsHeader finds the seam of two files that were joined. One word alone may be data.
func (s *csvSource) repeatsHeader(cells []string) bool {
	return len(cells) > 1 && slices.EqualFunc(cells, s.header, func(cell, header string) bool {
		return strings.Trim(cell, "\uFEFF ") == strings.TrimSpace(header)
	})
}

func (s *csvSource) checkWidth(cells []string) error {
	width := len(s.header)
	if len(cells) > width && slices.ContainsFunc(cells[width:], filled) {
		return fmt.Errorf("the row has %d cells and the header %d; a cell that holds %q must be in quotes", len(cells), width, s.separator)
	}
	if len(cells) < width && slices.ContainsFunc(s.header[len(cells):], filled) && !s.AllowEmpty {
		return fmt.Errorf("the row has %d cells and the header %d; remove it if it is a note or a total, or pass --allow-empty", len(cells), width)
	}
	for _, i := range s.unnamed {
		if i < len(cells) && filled(cells[i]) {
			return fmt.Errorf("column %d holds %.40q but has no header; give it one, or pass --unknown drop", i+1, cells[i])
		}
	}
	return nil
}

func (s *csvSource) appendObject(dst []byte, object *column, cells []string) (_ []byte, err error) {
	dst = append(dst, '{')
	for _, c := range object.members {
		switch {
		case c.leaf != nil:
			dst, err = s.appendCell(dst, c, cells)
		case !c.optional || c.filled(cells):
			dst, err = s.appendObject(value.AppendName(dst, c.name), c, cells)
		}
		if err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

func (c *column) filled(cells []string) bool {
	if c.leaf != nil {
		return c.cell < len(cells) && filled(cells[c.cell])
	}
	return slices.ContainsFunc(c.members, func(member *column) bool { return member.filled(cells) })
}

func (s *csvSource) appendCell(dst []byte, c *column, cells []string) ([]byte, error) {
	var cell string
	if c.cell < len(cells) {
		cell = cells[c.cell]
	}
	if s.padded {
		cell = strings.TrimSpace(cell)
	}
	leaf := c.leaf
	if c.path == value.CreationTimePath[0] {
		leaf = creationType
	}
	converted, err := s.cell(leaf, cell)
	if err != nil {
		return dst, within(c.path, err)
	}
	if converted == "" {
		return dst, nil
	}
	return append(value.AppendName(dst, c.name), converted...), nil
}
