package csvvalue

import (
	"bytes"
	"cmp"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// Writer turns rows into records. It keeps a buffer, so each goroutine needs its own.
type Writer struct {
	*Rules
	lineSep string
	printer *textvalue.Printer
	special [256]bool // may call for quotes
	field   []byte
}

// NewWriter makes a Writer for rows of a type. An LF within quotes is written as lineSep, if that has two characters.
func (r *Rules) NewWriter(row vector.Type, lineSep string) (*Writer, error) {
	printer, err := r.NewPrinter(row)
	w := &Writer{Rules: r, lineSep: lineSep, printer: printer}
	for _, c := range []byte("\r\n" + lineSep) {
		w.special[c] = true
	}
	w.special[r.Quote] = r.QuoteQuotes
	return w, err
}

// Append appends a row of some columns, with no line ending.
func (w *Writer) Append(dst []byte, columns []*vector.Vector, row int) []byte {
	for i, v := range columns {
		if i > 0 {
			dst = append(dst, w.Delimiter...)
		}
		var text []byte
		switch {
		case v.IsNull(row):
			dst = w.appendStandIn(dst, w.Null, i == 0)
			continue
		case v.Type.Kind == vector.KindString:
			text = v.BytesAt(row)
		default:
			w.field = w.appendValue(w.field[:0], v, row)
			text = w.field
		}
		if len(text) == 0 || w.TrimLeading && len(textvalue.TrimLeft(text)) == 0 {
			dst = w.appendStandIn(dst, w.Empty, i == 0)
		} else {
			dst = w.appendField(dst, text, i == 0)
		}
	}
	return dst
}

// appendStandIn appends the text for a null or an empty string, which may have its quotes already.
func (w *Writer) appendStandIn(dst []byte, text string, first bool) []byte {
	if len(text) >= 2 && text[0] == w.Quote && text[len(text)-1] == w.Quote {
		return append(dst, text...)
	}
	w.field = append(w.field[:0], text...)
	return w.appendField(dst, w.field, first)
}

func (w *Writer) appendField(dst, text []byte, first bool) []byte {
	quoted := w.QuoteAll || first && len(text) > 0 && text[0] == cmp.Or(w.Comment, '#')
	if w.TrimLeading {
		text = textvalue.TrimLeft(text)
	}
	quoted = quoted || w.needsQuotes(text)
	if w.TrimTrailing {
		text = textvalue.TrimRight(text)
	}
	if !quoted {
		return append(dst, text...)
	}
	dst = append(dst, w.Quote)
	for _, c := range text {
		switch {
		case c == w.Quote:
			dst = append(dst, w.Escape, c)
		case c == w.Escape && w.EscapeEscape != 0:
			dst = append(dst, w.EscapeEscape, c)
		case c == '\n' && len(w.lineSep) == len("\r\n"):
			dst = append(dst, w.lineSep...)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, w.Quote)
}

func (w *Writer) needsQuotes(text []byte) bool {
	for i, c := range text {
		if w.special[c] || c == w.Delimiter[0] && bytes.HasPrefix(text[i:], []byte(w.Delimiter)) {
			return true
		}
	}
	return len(text) > 0 && text[0] == w.Quote
}

// appendValue also takes what is nested, which only to_csv may have. A null in that is left out, unless it has a text.
func (w *Writer) appendValue(dst []byte, v *vector.Vector, row int) []byte {
	if !v.Type.IsNested() {
		return w.printer.Append(dst, v, row)
	}
	brackets, first := "{}", true
	if v.Type.Kind == vector.KindList {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for entry := int(v.Spans[row].Start); entry < int(v.Spans[row].End); entry++ {
		for i, child := range v.Children() {
			if v.Type.Kind == vector.KindMap && i == 1 {
				dst = append(dst, " ->"...)
			} else if !first {
				dst = append(dst, ',')
			}
			if null := child.IsNull(entry); null && w.Null != "" {
				dst = append(append(dst, ' '), w.Null...)
			} else if !null {
				dst = w.appendValue(append(dst, " "[:vector.Bit(!first)]...), child, entry)
			}
			first = false
		}
	}
	return append(dst, brackets[1])
}
