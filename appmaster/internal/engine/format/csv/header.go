package csv

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/internal/storage"
)

// file is what the first lines of a file tell.
type file struct {
	dialect
	text                     *format.Text
	names                    []string // nil without a header
	width                    int      // 0 if the file has no records
	data                     int64    // where the records after the header start
	sample                   []byte
	crlf, byProgram, bySpark bool
}

const (
	sampleRecords = 20
	sampleBytes   = 4 << 10
	delimiters    = ",;\t|"
	skipHint      = "if lines come before the header, leave them out with frame.SkipLines"
)

// separatorLine is how Excel lets a file name its delimiter.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^"\r\n])"?\r*[\r\n]`)

func (f Format) open(piece *format.Piece) (*file, error) {
	text, err := format.OpenText(piece, f.TextOptions)
	if err != nil {
		return nil, err
	}
	lines, err := text.Lines(text.First)
	if err != nil {
		return nil, err
	}
	defer lines.Close()
	name := storage.Base(piece.Location)
	opened := &file{text: text, byProgram: programName.MatchString(name), bySpark: sparkName.MatchString(name), dialect: dialect{
		delimiter: f.Delimiter, newline: text.Newline, lenient: f.Lenient,
	}}
	keepEmpty := f.EmptyRows == KeepEmptyRows || f.EmptyRows == EmptyRowsByOrigin && opened.byProgram
	opened.keepEmpty = keepEmpty && !f.Header // Above a header there is no data.
	for skip, used := f.SkipLines, 0; ; {
		more, err := lines.Next(used)
		if err != nil {
			return nil, err
		}
		for used = 0; skip > 0 && used < len(lines.Block); skip-- {
			used += bytes.IndexByte(lines.Block[used:], text.Newline) + 1
		}
		if match := separatorLine.FindSubmatch(lines.Block[used:]); match != nil && match[1][0] < 0x80 {
			opened.delimiter, used = match[1][0], used+len(match[0])
		}
		found, err := opened.readHead(f, lines.Block[used:], lines.Offset+int64(used))
		switch {
		case err != nil || found:
			opened.keepEmpty = keepEmpty && (f.EmptyRows == KeepEmptyRows || !opened.fromSpreadsheet())
			return opened, err
		case !more && bytes.IndexByte(lines.Block[used:], quote) >= 0:
			return nil, text.Invalid(lines.Offset+int64(used), "%w", errUnclosed)
		case !more:
			return opened, nil
		}
	}
}

// head is the first records of a file, in one dialect.
type head struct {
	dialect
	first, second []string
	start, end    int   // of the first record
	widths        []int // of the first records
	err           error
}

func (d dialect) head(block []byte) head {
	h, r := head{dialect: d}, records{}
	for at := 0; at < len(block) && len(h.widths) < sampleRecords; {
		r.reset()
		next, blank, err := d.parseRecord(&r, block, at)
		if err != nil {
			if len(h.widths) == 0 && !errors.Is(err, errUnclosed) {
				h.start, h.err = at, err
			}
			break
		}
		if !blank || d.keepEmpty && len(r.ends) > 2 {
			switch h.widths = append(h.widths, len(r.ends)-1); len(h.widths) {
			case 1:
				h.first, h.start, h.end = r.strings(), at, next
			case 2:
				h.second = r.strings()
			}
		}
		at = next
	}
	return h
}

// regular reports whether there are records from the given one on, all of one width of several fields.
func (h head) regular(from int) bool {
	return from < len(h.widths) && h.widths[from] > 1 && slices.Min(h.widths[from:]) == slices.Max(h.widths[from:])
}

// readHead finds the dialect and the header in a file's first lines, and reports whether those hold a whole record.
func (f *file) readHead(options Format, block []byte, offset int64) (bool, error) {
	h, err := f.chooseDialect(options, block)
	if err == nil && options.Header && len(h.first) > 1 && !slices.ContainsFunc(h.first[1:], isUnpadded) {
		h.padded = true
		h = h.head(block)
	}
	if err == nil && options.Header && !options.HasSkipLines && h.isTitle() {
		err = fmt.Errorf("%s looks like a title, not a header; %s (0 if it is the header)", format.Excerpt([]byte(h.first[0])), skipHint)
	}
	start := offset + int64(h.start)
	if err = errors.Join(err, h.err); err != nil {
		return false, f.text.Invalid(start, "%w", err)
	}
	if h.first == nil {
		return false, nil
	}
	f.dialect, f.width, f.data = h.dialect, len(h.first), offset
	f.crlf = f.newline == '\n' && bytes.HasSuffix(block[:h.end], []byte("\r\n"))
	f.sample = bytes.Clone(block[:min(len(block), sampleBytes)])
	if !options.Header {
		return true, nil
	}
	for i, name := range h.first {
		h.first[i] = strings.TrimSpace(name)
	}
	f.names, f.data = uniqueNames(h.first), offset+int64(h.end)
	if f.doubts(options.RepeatedHeaders) {
		f.watchForHeader(block[h.start:h.end-1], options.RepeatedHeaders == Skip)
	}
	return true, f.text.CheckUTF8(start, block[h.start:h.end])
}

func isUnpadded(name string) bool { return !strings.HasPrefix(name, " ") }

// isTitle knows a title that a spreadsheet has padded with delimiters to the table's width, and a row of merged cells
// above a header.
func (h head) isTitle() bool {
	filled := func(cells []string) (n int) {
		for _, cell := range cells {
			n += vector.Bit(strings.TrimSpace(cell) != "")
		}
		return n
	}
	merged := 2*filled(h.first) <= len(h.first) && filled(h.second) == len(h.second)
	return h.second != nil && len(h.first) > 1 && h.first[0] != "" && (filled(h.first) == 1 || merged)
}

// chooseDialect also finds how a quote is written within quotes: twice, or after a backslash as Spark does. A file
// that Spark named has backslashes unless it shows otherwise, and any other file only if it can't be read without.
func (f *file) chooseDialect(options Format, block []byte) (head, error) {
	if options.Escape != quote {
		f.escape = options.Escape
	}
	usual, usualErr := f.chooseDelimiter(options, block)
	if options.Escape != 0 || !f.bySpark && !bytes.Contains(block, []byte(`\"`)) {
		return usual, usualErr
	}
	f.escape = '\\'
	escaped, err := f.chooseDelimiter(options, block)
	if gain := escaped.reach(block) - usual.reach(block); gain > 0 || gain == 0 && f.bySpark && !escaped.hasDoubledQuote(block) {
		return escaped, err
	}
	return usual, usualErr
}

// reach is how much of a block is records of the first one's width.
func (h head) reach(block []byte) int {
	if len(h.first) == 0 {
		return 0
	}
	h.lenient = false
	used, _ := h.tokenize(new(records), block[h.start:], len(block)-h.start, len(h.first))
	return h.start + used
}

// hasDoubledQuote looks for two quotes that are neither an empty field nor an escaped quote at a field's end.
func (d *dialect) hasDoubledQuote(block []byte) bool {
	for {
		before, after, found := bytes.Cut(block, []byte(`""`))
		if !found {
			return false
		}
		if n := len(before); n > 0 && before[n-1] != '\\' && before[n-1] != d.delimiter && before[n-1] != d.newline || after[0] == quote {
			return true
		}
		block = after
	}
}

// chooseDelimiter takes the one that makes the first records a table. Without a header or a schema to tell, that is a comma.
func (f *file) chooseDelimiter(options Format, block []byte) (head, error) {
	candidates := delimiters
	if f.delimiter != 0 {
		candidates = string(f.delimiter)
	} else if !options.Header && len(options.Schema) < 2 {
		candidates = ","
	}
	var heads, regular []head
	for i, delimiter := range []byte(candidates) {
		if i > 0 && bytes.IndexByte(block, delimiter) < 0 {
			continue
		}
		d := f.dialect
		d.delimiter = delimiter
		h := d.head(block)
		if heads = append(heads, h); h.regular(0) && (options.Header || h.widths[0] == len(options.Schema)) {
			regular = append(regular, h)
		}
	}
	widest := func(a, b head) int { return len(a.first) - len(b.first) }
	if len(regular) == 1 {
		return regular[0], nil
	}
	if len(regular) > 1 {
		return regular[0], fmt.Errorf("the delimiter could be %q or %q; name it with frame.Delimiter", regular[0].delimiter, regular[1].delimiter)
	}
	best := slices.MaxFunc(heads, widest)
	if len(best.first) == 1 && len(candidates) > 1 && options.Header && !options.HasSkipLines {
		for _, h := range heads {
			if len(h.widths) > 2 && h.regular(max(1, len(h.widths)/2)) {
				return best, fmt.Errorf("the header %s has one field, but the lines below have several; %s, or name the delimiter with frame.Delimiter",
					format.Excerpt([]byte(best.first[0])), skipHint)
			}
		}
	}
	return best, nil
}

// uniqueNames follows Spark: an empty name becomes _c3, and names that repeat get their position appended.
func uniqueNames(header []string) []string {
	names, count := slices.Clone(header), map[string]int{}
	for _, name := range header {
		count[strings.ToLower(name)]++
	}
	for i, name := range names {
		if name == "" {
			names[i] = fmt.Sprint("_c", i)
		} else if count[strings.ToLower(name)] > 1 {
			names[i] = fmt.Sprint(name, i)
		}
	}
	return names
}

func (f *file) name(field int) string {
	if f.names == nil {
		return fmt.Sprint("_c", field)
	}
	return f.names[field]
}
