// Package display writes to the user's terminal: tables, JSON, messages and a line of progress. Names and
// diagnostics are other people's text, so whatever passes through here can't move the cursor or reorder a line.
package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/jedib0t/go-pretty/v6/table"
)

// commands reports whether a terminal would obey r and not show it.
func commands(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// escape replaces each command that isn't in keep with its spelling, and each invalid byte with U+FFFD.
func escape(text, keep string, spell func(rune) string) string {
	var clean strings.Builder
	for _, r := range text {
		if commands(r) && !strings.ContainsRune(keep, r) {
			clean.WriteString(spell(r))
		} else {
			clean.WriteRune(r)
		}
	}
	return clean.String()
}

func goSpelling(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

// Line makes text safe to show on one line.
func Line(text string) string { return escape(text, "", goSpelling) }

// Lines makes text safe to show, and keeps its line breaks and tabs.
func Lines(text string) string { return escape(text, "\n\t", goSpelling) }

// JSON writes value, indented.
func JSON(w io.Writer, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// The encoder leaves DEL, the C1 controls and the direction marks as they are.
	_, err := io.WriteString(w, escape(encoded.String(), "\n", func(r rune) string { return fmt.Sprintf(`\u%04x`, r) }))
	return err
}

// Table writes rows in aligned columns under a header. Cells are formatted as by fmt.Sprint.
func Table(w io.Writer, header []string, rows [][]any) error {
	grid := table.NewWriter()
	grid.Style().Options = table.OptionsNoBordersAndSeparators
	grid.Style().Box.PaddingLeft, grid.Style().Box.PaddingRight = "", "  "
	grid.SuppressTrailingSpaces()
	titles := make(table.Row, len(header))
	for i, title := range header {
		titles[i] = title
	}
	grid.AppendHeader(titles)
	for _, row := range rows {
		cells := make(table.Row, len(row))
		for i, cell := range row {
			cells[i] = Line(fmt.Sprint(cell))
		}
		grid.AppendRow(cells)
	}
	_, err := fmt.Fprintln(w, grid.Render())
	return err
}

// Field is one named value in the description of one thing.
type Field struct {
	Name  string
	Value any
}

// Fields writes a field a line, leaving out the empty ones. A value's further lines are indented beneath its first.
func Fields(w io.Writer, fields []Field) error {
	width := 0
	for _, field := range fields {
		width = max(width, len(field.Name)+2)
	}
	var page strings.Builder
	for _, field := range fields {
		if value := Lines(strings.TrimSpace(fmt.Sprint(field.Value))); value != "" {
			fmt.Fprintf(&page, "%-*s%s\n", width, field.Name+":", strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", width)))
		}
	}
	_, err := io.WriteString(w, page.String())
	return err
}
