// Package show writes rows and schemas as the text of Spark's show and printSchema.
package show

import (
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/mattn/go-runewidth"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Style says how rows are written.
type Style struct {
	Truncate int // the most characters of a value. With 0 they are whole, and aligned left
	Vertical bool
	Zone     *time.Location
	// Exact gives Spark's text to the byte. Otherwise it suits a terminal: all control characters are escaped, columns
	// line up in any script, and the last line is ended.
	Exact bool
}

// Lines is the text of some cells: the columns' names first, and then a line for each row.
type Lines [][]string

// Header returns the Lines of no rows.
func (s Style) Header(schema vector.Schema) Lines {
	names := schema.Names()
	for i, name := range names {
		names[i] = s.Escape(name)
	}
	return Lines{names}
}

// Append adds b's rows to lines.
func (s Style) Append(lines Lines, b *vector.Batch) Lines {
	style := &vector.TextStyle{Null: "NULL", Hex: true, Zone: s.Zone}
	for row := range b.Len {
		cells := make([]string, len(b.Columns))
		for i, column := range b.Columns {
			cells[i] = s.cut(s.Escape(string(style.Append(nil, column, row))))
		}
		lines = append(lines, cells)
	}
	return lines
}

// Escape spells out the control characters that would break a table, or command a terminal.
func (s Style) Escape(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if r >= '\a' && r <= '\r' || !s.Exact && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// length is how many characters r counts for. Java has two for those beyond 16 bits.
func (s Style) length(r rune) int {
	if s.Exact {
		return utf16.RuneLen(r)
	}
	return 1
}

func (s Style) cut(text string) string {
	if s.Truncate <= 0 || s.first(text, s.Truncate) == text {
		return text
	} else if s.Truncate <= len("...") {
		return s.first(text, s.Truncate)
	}
	return s.first(text, s.Truncate-len("...")) + "..."
}

func (s Style) first(text string, n int) string {
	for i, r := range text {
		if n == 0 {
			return text[:i]
		} else if n -= s.length(r); n < 0 {
			return text[:i] + "?" // Java's spelling of half a character
		}
	}
	return text
}

// terminal measures text the same whatever the locale.
var terminal = &runewidth.Condition{}

// fullWidth is the characters that Spark gives two places.
var fullWidth = &unicode.RangeTable{R16: []unicode.Range16{
	{Lo: 0x1100, Hi: 0x115f, Stride: 1}, {Lo: 0x2e80, Hi: 0xa4cf, Stride: 1}, {Lo: 0xac00, Hi: 0xd7a3, Stride: 1}, {Lo: 0xf900, Hi: 0xfaff, Stride: 1},
	{Lo: 0xfe10, Hi: 0xfe19, Stride: 1}, {Lo: 0xfe30, Hi: 0xfe6f, Stride: 1}, {Lo: 0xff00, Hi: 0xff60, Stride: 1}, {Lo: 0xffe0, Hi: 0xffe6, Stride: 1},
}}

func (s Style) width(text string) (width int) {
	if !s.Exact {
		return terminal.StringWidth(text)
	}
	for _, r := range text {
		width += s.length(r) + vector.Bit(unicode.Is(fullWidth, r))
	}
	return width
}

func (s Style) pad(text string, width int, alignLeft bool) string {
	space := strings.Repeat(" ", width-s.width(text))
	if alignLeft {
		return text + space
	}
	return space + text
}

// top returns lines with at most so many rows, and a note if there were more.
func (lines Lines) top(rows int) (_ Lines, note string) {
	if len(lines)-1 <= rows {
		return lines, ""
	} else if note = fmt.Sprintf("only showing top %d row", rows); rows != 1 {
		note += "s"
	}
	return lines[:rows+1], note
}

// Text writes at most so many rows of lines, and says if there are more.
func (s Style) Text(lines Lines, rows int) string {
	lines, note := lines.top(rows)
	var text string
	if !s.Vertical {
		text = s.table(lines)
	} else if text = s.records(lines); len(lines) == 1 {
		note = "(0 rows)"
	}
	if note != "" && !s.Exact {
		note += "\n"
	}
	return text + note
}

const leastWidth = 3

func (s Style) table(lines Lines) string {
	widths, parts := make([]int, len(lines[0])), make([]string, len(lines[0]))
	for i := range widths {
		widths[i] = leastWidth
		for _, cells := range lines {
			widths[i] = max(widths[i], s.width(cells[i]))
		}
		parts[i] = strings.Repeat("-", widths[i])
	}
	rule := "+" + strings.Join(parts, "+") + "+\n"
	var text strings.Builder
	text.WriteString(rule)
	for n, cells := range lines {
		for i, cell := range cells {
			parts[i] = s.pad(cell, widths[i], s.Truncate <= 0)
		}
		if text.WriteString("|" + strings.Join(parts, "|") + "|\n"); n == 0 {
			text.WriteString(rule)
		}
	}
	return text.String() + rule
}

func (s Style) records(lines Lines) string {
	widths := [2]int{leastWidth, leastWidth} // of names, and of values
	for n, cells := range lines {
		for _, cell := range cells {
			widths[min(n, 1)] = max(widths[min(n, 1)], s.width(cell))
		}
	}
	var text strings.Builder
	for n, cells := range lines[1:] {
		title := fmt.Sprint("-RECORD ", n)
		text.WriteString(title + strings.Repeat("-", max(0, widths[0]+widths[1]+len("  |  ")-len(title))) + "\n")
		for i, cell := range cells {
			text.WriteString(" " + s.pad(lines[0][i], widths[0], true) + " | " + s.pad(cell, widths[1], true) + " \n")
		}
	}
	return text.String()
}

// entities names every character that HTML 4 has a name for, as Spark does.
var entities = sync.OnceValue(func() *strings.Replacer {
	pairs := []string{`"`, "&quot;", "&", "&amp;", "<", "&lt;", ">", "&gt;"}
	for name, character := range xml.HTMLEntity {
		pairs = append(pairs, character, "&"+name+";")
	}
	return strings.NewReplacer(pairs...)
})

// HTML is Text for a notebook.
func HTML(lines Lines, rows int) string {
	lines, note := lines.top(rows)
	var text strings.Builder
	text.WriteString("<table border='1'>\n")
	tag := "th>"
	for _, cells := range lines {
		escaped := make([]string, len(cells))
		for i, cell := range cells {
			escaped[i] = entities().Replace(cell)
		}
		text.WriteString("<tr><" + tag + strings.Join(escaped, "</"+tag+"<"+tag) + "</" + tag + "</tr>\n")
		tag = "td>"
	}
	if text.WriteString("</table>\n"); note != "" {
		text.WriteString(note + "\n")
	}
	return text.String()
}
