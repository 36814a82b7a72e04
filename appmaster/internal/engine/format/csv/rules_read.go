package csv

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/csvvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
	"github.com/bobbin/bobbin/internal/storage"
)

// ruledChunk is a chunk that is read by Rules.
type ruledChunk struct {
	chunk
	cutter    *cutter
	converter *csvvalue.Converter
	header    []string
	skipped   []byte // a line that is no row

	block     []byte
	lines     []vector.Span // of each row, unless the block was indexed
	ragged    []bool        // likewise
	malformed []bool        // for each row of the chunk, if it is to be judged
}

// newRuledChunk leaves out the file's header, or else the lines that are skipped, if that isn't nil.
func (r *reader) newRuledChunk(piece *format.Piece, width int, skipped []byte) (c *ruledChunk, err error) {
	f := r.Format
	c = &ruledChunk{chunk: chunk{reader: r, piece: piece, texts: vector.New(vector.String)}, skipped: skipped}
	c.file = &file{width: max(width, 1), dialect: dialect{delimiter: f.Rules.Delimiter[0], newline: '\n', controls: true}}
	if f.Rules.Escape != quote {
		c.file.escape = f.Rules.Escape
	}
	if c.converter, err = f.Rules.NewConverter(); err != nil {
		return nil, err
	}
	if f.Header && skipped == nil {
		first, err := f.opening(piece)
		if err != nil {
			return nil, err
		}
		c.header, c.file.data, skipped = first.fields, first.end, first.line
	}
	c.file.watchForHeader(skipped, false)
	if c.file.text, err = format.OpenText(piece, f.TextOptions); err != nil {
		return nil, err
	}
	c.cutter = newCutter(f, c.file.text)
	return c, nil
}

// each makes c every chunk of its piece in turn.
func (c *ruledChunk) each(use func() error) error {
	return c.cutter.eachBlock(func(block []byte, offset int64) (int, error) {
		header := int(min(max(c.file.data-offset, 0), int64(len(block))))
		used := c.tokenize(block[header:])
		rows := (len(c.records.ends) - 1) / c.file.width
		for c.first = 0; c.first < rows; c.first += c.n {
			c.n = min(rows-c.first, vector.BatchRows)
			if err := use(); err != nil {
				return 0, err
			}
		}
		return header + used, nil
	})
}

// isPlain reports whether the fast way, if it takes a block at all, would read it as the rules say.
func (c *ruledChunk) isPlain(block []byte) bool {
	r, sep := c.Format.Rules, c.Format.LineSep
	has := func(text ...byte) bool { return bytes.Contains(block, text) }
	switch {
	case len(r.Delimiter) > 1, r.TrimLeading, r.TrimTrailing, !bytes.HasSuffix(block, []byte("\n")), c.cutter.Newline != '\n', len(sep) > 1 && !c.Format.MultiLine,
		r.Quote != quote && (has(quote) || has(r.Quote)), r.Null+r.Empty != "" && has(quote, quote),
		r.IsComment(block), r.Comment != 0 && has('\n', r.Comment):
		return false
	case sep != "" || c.Format.MultiLine:
		return !has('\r')
	}
	return !has('\r') || bytes.Count(block, []byte("\r")) == bytes.Count(block, []byte("\r\n"))
}

// tokenize returns how much of a block it has used.
func (c *ruledChunk) tokenize(block []byte) int {
	r, cutter, width := &c.records, c.cutter, c.file.width
	c.block, c.lines, c.ragged = block, c.lines[:0], c.ragged[:0]
	if r.reset(); c.isPlain(block) && c.file.index(r, block, width) {
		return len(block)
	}
	cutter.Truncate(0)
	used, _ := cutter.eachRecord(block, func(record vector.Span, _ int) error {
		line, before := block[record.Start:record.End], len(c.lines)*width
		if c.skipped != nil && bytes.Equal(line, c.skipped) {
			cutter.Truncate(before)
			return nil
		}
		c.lines, c.ragged = append(c.lines, record), append(c.ragged, cutter.Len() != before+width)
		if c.piece.Notice == "" {
			c.doubt(line, cutter.Len()-before)
		}
		for cutter.Len() < before+width {
			cutter.End(cutter.Null)
		}
		cutter.Truncate(before + width)
		return nil
	})
	r.reset()
	r.text, r.ends, r.spelled = cutter.Text, append(r.ends[:0], cutter.Ends...), true
	return used
}

// doubt tells the user of a record that seems to be misread.
func (c *ruledChunk) doubt(line []byte, fields int) {
	text, r := c.file.text, c.Format.Rules
	switch {
	case c.cutter.Doubled && r.Escape != r.Quote:
		text.Notify(`has doubled quotes within quotes, which were kept, as in Spark; if each pair stands for one, add escape=%s`, strconv.QuoteRune(rune(r.Quote)))
	case c.cutter.Unclosed && !c.Format.MultiLine:
		text.Notify("has a line that ends within quotes, which ended its row, as in Spark; if values span lines, add multiLine=True")
	case c.file.isBlank(line) && !programName.MatchString(storage.Base(c.piece.Location)):
		text.Notify(`has rows with no values, which were read as nulls, as in Spark; to leave them out use dropna(how="all")`)
	case c.file.isHeader(line):
		text.Notify("has its header more than once, and the others were read as rows, as in Spark; filter them out")
	case fields != c.file.width && r.Mode == textvalue.Permissive && c.Format.Schema == nil:
		text.Notify(`has rows of other than %d fields, which were padded or cut, as in Spark; to refuse them add mode="FAILFAST"`, c.file.width)
	}
	c.cutter.Doubled, c.cutter.Unclosed = false, false
}

func (r *reader) readByRules(piece *format.Piece, request source.Request, emit func(source.Chunk) error) error {
	rules := r.Format.Rules
	corrupt := rules.CorruptIn(r.Columns)
	width, parsed := len(r.Columns)-vector.Bit(corrupt >= 0), len(request.Columns)-vector.Bit(slices.Contains(request.Columns, corrupt))
	c, err := r.newRuledChunk(piece, width, nil)
	if err != nil {
		return err
	}
	for i := range r.Columns {
		c.fields = append(c.fields, i-vector.Bit(0 <= corrupt && corrupt < i))
	}
	if corrupt >= 0 {
		c.fields[corrupt] = absent
	}
	c.wanted = request.Columns
	for _, column := range request.Columns {
		c.values = append(c.values, vector.New(r.Columns[column].Type))
	}
	if err := c.checkHeader(parsed == width); err != nil {
		return err
	}
	if rules.Mode == textvalue.Permissive && parsed == len(request.Columns) {
		return c.each(func() error { return emit(c) })
	}
	// Spark looks at a record's width only if the query uses all columns.
	recordChecker := &recordChecker{ruledChunk: c, byWidth: r.Format.AllColumns || parsed == width}
	return c.each(func() error { return recordChecker.emit(emit) })
}

func (c *ruledChunk) checkHeader(all bool) error {
	if !c.Format.CheckHeader || c.header == nil {
		return nil
	}
	all = all || c.Format.AllColumns
	fits := !all || len(c.header) == c.file.width
	for i, field := range c.fields {
		if field != absent && (all || slices.Contains(c.wanted, i)) {
			fits = fits && field < len(c.header) && strings.EqualFold(c.header[field], c.Columns[i].Name)
		}
	}
	if !fits {
		return c.piece.Invalid("has the header %q, but the schema has %q; mend one, or leave out enforceSchema=False", c.header, c.Columns.Names())
	}
	return nil
}

func (c *ruledChunk) Column(i int, rows []int32) (*vector.Vector, error) {
	if rows == nil {
		rows = vector.AllRows(c.n)
	}
	column, values := c.wanted[i], c.values[i]
	if values.Type.Layout() == vector.LayoutBytes {
		if c.gather(values, c.fields[column], rows); !c.records.isUTF8() {
			c.mend(values)
		}
		return values, nil
	}
	c.gather(c.texts, c.fields[column], rows)
	c.converter.Convert(values, c.texts, func(row int) {
		if c.malformed != nil {
			c.malformed[row] = true
		} else if c.piece.Notice == "" {
			c.file.text.Notify(`has %s in the column %q of type %v, which was read as null, as in Spark; to refuse such values add mode="FAILFAST"`,
				format.Excerpt(c.texts.BytesAt(row)), c.Columns[column].Name, values.Type)
		}
	})
	return values, nil
}

func (c *ruledChunk) mend(v *vector.Vector) {
	var mended []byte
	for row := range v.Spans {
		start := len(mended)
		mended = append(mended, c.file.text.Mended(v.BytesAt(row))...)
		v.Spans[row] = vector.Span{Start: uint32(start), End: uint32(len(mended))}
	}
	v.Borrow(mended)
}

func (c *ruledChunk) line(row int) []byte {
	if row += c.first; c.records.spelled {
		line := c.block[c.lines[row].Start:c.lines[row].End]
		if c.cutter.sep != nil {
			return bytes.ReplaceAll(line, []byte{c.cutter.Newline}, c.cutter.sep)
		}
		return line
	}
	return trimReturns(c.block[c.records.ends[row*c.file.width]+1 : c.records.ends[(row+1)*c.file.width]])
}

// recordChecker converts all wanted columns at once, for a read that must know which records are malformed.
type recordChecker struct {
	*ruledChunk
	byWidth bool
	decoded source.Decoded
}

func (j *recordChecker) emit(emit func(source.Chunk) error) error {
	if j.malformed = vector.Extended(j.malformed[:0], j.n); j.byWidth && j.records.spelled {
		copy(j.malformed, j.ragged[j.first:])
	}
	batch := &vector.Batch{Columns: j.values, Len: j.n}
	corrupt := slices.IndexFunc(j.wanted, func(column int) bool { return j.fields[column] == absent })
	for i := range j.wanted {
		if i != corrupt {
			_, _ = j.Column(i, nil) // which can't fail
		}
	}
	if corrupt >= 0 {
		j.noteMalformed(j.values[corrupt])
	}
	switch first := slices.Index(j.malformed, true); {
	case first < 0 || j.Format.Rules.Mode == textvalue.Permissive:
	case j.Format.Rules.Mode == textvalue.FailFast:
		return j.piece.Invalid("%w", textvalue.Malformed(j.line(first)))
	default:
		rows := slices.DeleteFunc(vector.Sequence(nil, 0, j.n), func(row int32) bool { return j.malformed[row] })
		if len(rows) == 0 {
			return nil
		}
		kept := vector.NewBatch(batch.Types())
		kept.Take(batch, rows)
		batch = kept
	}
	j.decoded.Batch = batch
	return emit(&j.decoded)
}

func (j *recordChecker) noteMalformed(lines *vector.Vector) {
	lines.Reset()
	for row, malformed := range j.malformed {
		if malformed {
			lines.AppendBytes(j.file.text.Mended(j.line(row)))
		} else {
			lines.AppendNull()
		}
	}
}
