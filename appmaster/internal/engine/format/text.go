package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/conf"
)

const (
	blockSize        = 256 << 10 // stays in a core's cache while it is parsed
	headSize         = 64 << 10
	defaultMaxRecord = 8 << 20
	utf8Mark         = "\xef\xbb\xbf"
)

// LongestRecord is the most that MaxRecord can be.
const LongestRecord = 1 << 30

// TextOptions are the options that all formats of lines have.
type TextOptions struct {
	Encoding  string // a name such as windows-1252; empty means UTF-8, or what a byte-order mark says
	MaxRecord int    // bytes; 0 means 8 MiB
	Zone      string // of timestamps that have no offset; empty means UTC
	LineSep   string // see CutLine
	// Literal guesses nothing from a file's first bytes, as in Spark, and takes Encoding for a name of IANA's.
	Literal bool
}

// Text is a piece of a file of lines, as UTF-8. Its offsets count the bytes after any decompression and decoding.
type Text struct {
	First      int64 // where the file's text starts
	Start, End int64 // the piece
	Newline    byte
	MaxRecord  int
	Zone       *time.Location
	Head       []byte // the start of the text
	LineSep    string
	Doubt      string // why a Literal text seems misread

	piece      *Piece
	decoder    transform.Transformer // nil if the file's bytes are the text
	decompress decompressor
}

// OpenText looks at the start of a piece's file. If the file can only be read from its start, the first piece
// stands for all of it and the others are empty.
func OpenText(piece *Piece, options TextOptions) (*Text, error) {
	t := &Text{Start: piece.Start, End: piece.End, Newline: '\n', LineSep: options.LineSep, piece: piece, decompress: decompressorByName(piece.Location)}
	t.MaxRecord = min(cmp.Or(options.MaxRecord, defaultMaxRecord), LongestRecord)
	var err error
	if t.Zone, err = vector.LoadZone(cmp.Or(options.Zone, "UTC")); err != nil {
		return nil, err
	}
	if options.Encoding != "" {
		encoding, err := EncodingNamed(options.Encoding, options.Literal)
		if err != nil {
			return nil, err
		} else if encoding != unicode.UTF8 && options.Literal {
			t.decoder = encoding.NewDecoder()
		} else if encoding != unicode.UTF8 {
			t.decoder = unicode.BOMOverride(encoding.NewDecoder())
		}
	}
	head, err := t.readHead(options.Literal)
	if err != nil {
		return nil, err
	}
	if t.Head = head; t.decoder != nil {
		t.ReadWhole()
	}
	if bytes.HasPrefix(head, []byte(utf8Mark)) {
		t.First = int64(len(utf8Mark))
	}
	end := bytes.IndexAny(head, "\r\n")
	if rest := bytes.TrimLeft(head[max(end, 0):], "\r"); end >= 0 && len(rest) > 0 && rest[0] != '\n' {
		t.Newline = '\r'
	}
	if cause := notText(head); options.Literal {
		t.Doubt = doubtOf(head, cause)
	} else if cause != "" {
		return nil, piece.Invalid("%s", cause)
	}
	return t, nil
}

func doubtOf(head []byte, cause string) string {
	switch {
	case isUTF16(head):
		return `is UTF-16, but was read as UTF-8, as in Spark; add encoding="UTF-16" and multiLine=True`
	case decompressorByContent(head) != nil:
		return "is compressed, but was read as it is, as in Spark; end its name in .gz or the like"
	case cause != "":
		return "was read as text, as in Spark, but " + cause
	}
	return ""
}

func isUTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
}

// EncodingNamed takes a name as browsers do, to whom Latin-1 is windows-1252, or else literally.
func EncodingNamed(name string, literal bool) (encoding.Encoding, error) {
	find := htmlindex.Get
	if literal {
		find = ianaindex.IANA.Encoding
	}
	found, err := find(name)
	if err != nil || found == nil {
		return nil, fmt.Errorf("%q is not an encoding; use a name such as utf-8, windows-1252 or shift_jis", name)
	}
	return found, nil
}

// HeadIsAll reports whether Head is the whole text.
func (t *Text) HeadIsAll() bool { return len(t.Head) < headSize }

// ReadWhole makes the file's first piece stand for all of it, and the others empty.
func (t *Text) ReadWhole() { t.Start, t.End = 0, int64(vector.Bit(t.piece.Start == 0))*math.MaxInt64 }

// readHead returns the start of the text, once it has found how the file's bytes become that.
func (t *Text) readHead(literal bool) ([]byte, error) {
	decoder := t.decoder
	if t.decompress == nil {
		t.decoder = nil
		stored, err := t.head()
		if !literal {
			t.decompress = decompressorByContent(stored)
		}
		if err != nil || decoder == nil && t.decompress == nil && (literal || !isUTF16(stored)) {
			return stored, err
		}
	}
	if t.decoder = decoder; decoder == nil && literal {
		t.decoder = transform.Nop
	} else if decoder == nil {
		t.decoder = unicode.BOMOverride(transform.Nop)
	}
	return t.head()
}

// Stream is the text from its start, for a reader that can't take it by lines. Close it.
type Stream struct {
	text *Text
	io.ReadCloser
}

// Stream starts to read the text.
func (t *Text) Stream() (Stream, error) {
	r, err := t.from(t.First)
	return Stream{t, r}, err
}

// Append adds up to n bytes to a buffer, and reports whether the text has ended.
func (s Stream) Append(buffer []byte, n int) (_ []byte, ended bool, err error) {
	buffer = vector.Grown(buffer, n+padding)
	n, ended, err = s.text.fill(s.ReadCloser, buffer[len(buffer):len(buffer)+n])
	return buffer[:len(buffer)+n], ended, err
}

func (t *Text) head() ([]byte, error) {
	r, err := t.from(0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	head := make([]byte, t.bufferSize(headSize))
	n, _, err := t.fill(r, head)
	return head[:n], err
}

// bufferSize keeps a small file from costing a large buffer.
func (t *Text) bufferSize(wanted int64) int {
	if t.decoder == nil {
		wanted = min(wanted, t.piece.Size+1)
	}
	return int(wanted)
}

// fill is io.ReadFull, except that it tells the end of the text from a stream that was cut short.
func (t *Text) fill(r io.Reader, buffer []byte) (n int, ended bool, err error) {
	for n < len(buffer) && err == nil {
		var more int
		more, err = r.Read(buffer[n:])
		n += more
	}
	if err == nil || errors.Is(err, io.EOF) {
		return n, err != nil, nil
	}
	return n, false, fmt.Errorf("read %s: %w", t.piece.Location, err)
}

type decoded struct {
	io.Reader
	closers []io.Closer
}

func (d decoded) Close() (err error) {
	for _, closer := range d.closers {
		err = errors.Join(err, closer.Close())
	}
	return err
}

func (t *Text) from(offset int64) (io.ReadCloser, error) {
	if t.decoder == nil {
		return t.piece.Data.From(offset)
	}
	stored, err := t.piece.Data.From(0)
	if err != nil {
		return nil, err
	}
	d := decoded{stored, []io.Closer{stored}}
	if t.decompress != nil && t.piece.Size > 0 {
		plain, err := t.decompress(stored)
		if err != nil {
			return nil, errors.Join(t.piece.Invalid("is not compressed as its name or its first bytes say: %w", err), d.Close())
		}
		d = decoded{plain, []io.Closer{plain, stored}}
	}
	d.Reader = transform.NewReader(d.Reader, t.decoder)
	if _, err := io.CopyN(io.Discard, d, offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Invalid reports what is wrong at an offset, naming the file and the line.
func (t *Text) Invalid(offset int64, format string, args ...any) error {
	line := 1
	if r, err := t.from(0); err == nil {
		defer func() { _ = r.Close() }()
		before, buffer := io.LimitReader(r, offset), make([]byte, blockSize)
		for ended := false; !ended && err == nil; {
			var n int
			n, ended, err = t.fill(before, buffer)
			line += bytes.Count(buffer[:n], []byte{t.Newline})
		}
	}
	return task.Fatal(fmt.Errorf("%s, line %d: %w", t.piece.Location, line, fmt.Errorf(format, args...)))
}

// TooLong is the error for a record, at an offset, that passes MaxRecord.
func (t *Text) TooLong(offset int64) error {
	if t.MaxRecord == LongestRecord {
		return t.Invalid(offset, "the record is longer than %v, which is the most that can be read", conf.Size(t.MaxRecord))
	}
	return t.Invalid(offset, "the record is longer than %v; close its quote or bracket, or raise the limit with frame.MaxRecordBytes",
		conf.Size(t.MaxRecord))
}

// CheckUTF8 returns an error if a value, at an offset, is in another encoding.
func (t *Text) CheckUTF8(offset int64, value []byte) error {
	if utf8.Valid(value) {
		return nil
	}
	return t.Invalid(offset, "%s is not UTF-8; name the file's encoding, as in frame.Encoding(\"windows-1252\")", Excerpt(value))
}

// PutInZone takes the timestamps that were parsed from texts without an offset as the clock's readings in a zone.
func PutInZone(values, texts *vector.Vector, zone *time.Location) {
	if values.Type.Kind != vector.KindTimestamp || zone == time.UTC {
		return
	}
	for row, clock := range values.Ints {
		if _, zoned, _ := vector.ParseClock(bytes.TrimSpace(texts.BytesAt(row))); !zoned && !values.IsNull(row) {
			values.Ints[row] = vector.FromClock(clock, zone)
		}
	}
}

// Excerpt quotes a value for an error message.
func Excerpt(value []byte) string {
	const most = 60
	if len(value) > most {
		return fmt.Sprintf("%q...", value[:most])
	}
	return fmt.Sprintf("%q", value)
}

// EstimateRows guesses the rows of a whole input from a sample of this file's lines.
func (t *Text) EstimateRows(sample []byte, inputBytes int64) int64 {
	const usualCompression = 4
	if t.decompress != nil {
		inputBytes *= usualCompression
	}
	lineLength := float64(len(sample)+1) / float64(bytes.Count(sample, []byte{t.Newline})+1)
	return int64(float64(inputBytes) / lineLength)
}
