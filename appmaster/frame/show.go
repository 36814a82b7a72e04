package frame

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/bobbin/bobbin/appmaster/engine/physical"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// ShowOption changes what Show, PrintSchema and Explain print.
type ShowOption func(*showing)

type showing struct {
	rows, truncate int
	vertical       bool
	to             io.Writer
}

// ShowRows prints up to n rows instead of 20.
func ShowRows(n int) ShowOption { return func(s *showing) { s.rows = min(max(n, 0), 1<<31) } }

// ShowTruncate cuts values at n characters instead of 20. With 0 they are whole, and aligned left.
func ShowTruncate(n int) ShowOption { return func(s *showing) { s.truncate = n } }

// ShowVertical prints each row as a block, with a line for each column.
func ShowVertical() ShowOption { return func(s *showing) { s.vertical = true } }

// ShowTo prints to w instead of standard output.
func ShowTo(w io.Writer) ShowOption { return func(s *showing) { s.to = w } }

func newShowing(options []ShowOption) showing {
	s := showing{rows: 20, truncate: 20, to: os.Stdout}
	for _, option := range options {
		option(&s)
	}
	return s
}

func (s showing) print(text string) error {
	_, err := io.WriteString(s.to, text)
	return err
}

// Show prints the first rows as Spark's table. It reads no more partitions than it needs.
func (df *DataFrame) Show(ctx context.Context, options ...ShowOption) error {
	s := newShowing(options)
	style := &vector.TextStyle{Null: "NULL", Hex: true, Zone: df.zone()}
	return df.Limit(s.rows+1).act(ctx, callSite(), func(q physical.Query, schema StructType) error {
		lines := [][]string{schema.Names()}
		for i, name := range lines[0] {
			lines[0][i] = printable(name)
		}
		err := df.session.engine.Collect(ctx, q, nil, func(b *vector.Batch) error {
			for row := range b.Len {
				cells := make([]string, len(b.Columns))
				for i, column := range b.Columns {
					cells[i] = s.cell(style.Append(nil, column, row))
				}
				lines = append(lines, cells)
			}
			return nil
		})
		if err != nil {
			return err
		}
		footer := ""
		if len(lines) > s.rows+1 {
			lines, footer = lines[:s.rows+1], fmt.Sprintf("only showing top %d rows\n", s.rows)
			footer = strings.Replace(footer, " 1 rows", " 1 row", 1)
		}
		if s.vertical {
			return s.print(records(lines) + footer)
		}
		return s.print(s.table(lines) + footer)
	})
}

func (s showing) cell(value []byte) string {
	const dots = "..."
	text := printable(string(value))
	switch runes := []rune(text); {
	case s.truncate <= 0 || len(runes) <= s.truncate:
		return text
	case s.truncate <= len(dots):
		return string(runes[:s.truncate])
	default:
		return string(runes[:s.truncate-len(dots)]) + dots
	}
}

// printable escapes control characters, which would break the table or command the terminal.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// display measures text the same whatever the locale.
var display = &runewidth.Condition{}

const leastWidth = 3

func (s showing) table(lines [][]string) string {
	widths, rule := make([]int, len(lines[0])), "+"
	for i := range widths {
		widths[i] = leastWidth
		for _, cells := range lines {
			widths[i] = max(widths[i], display.StringWidth(cells[i]))
		}
		rule += strings.Repeat("-", widths[i]) + "+"
	}
	pad := display.FillLeft
	if s.truncate <= 0 {
		pad = display.FillRight
	}
	var text strings.Builder
	text.WriteString(rule + "\n")
	for n, cells := range lines {
		for i, cell := range cells {
			text.WriteString("|" + pad(cell, widths[i]))
		}
		if text.WriteString("|\n"); n == 0 {
			text.WriteString(rule + "\n")
		}
	}
	return text.String() + rule + "\n"
}

func records(lines [][]string) string {
	if len(lines) == 1 {
		return "(0 rows)\n"
	}
	widths := [2]int{leastWidth, leastWidth} // of names, and of values
	for n, cells := range lines {
		for _, cell := range cells {
			widths[min(n, 1)] = max(widths[min(n, 1)], display.StringWidth(cell))
		}
	}
	var text strings.Builder
	for n, cells := range lines[1:] {
		title := fmt.Sprint("-RECORD ", n)
		text.WriteString(title + strings.Repeat("-", max(0, widths[0]+widths[1]+len("  |  ")-len(title))) + "\n")
		for i, cell := range cells {
			text.WriteString(" " + display.FillRight(lines[0][i], widths[0]) + " | " + display.FillRight(cell, widths[1]) + " \n")
		}
	}
	return text.String()
}

// PrintSchema prints the columns as Spark's tree.
func (df *DataFrame) PrintSchema(_ context.Context, options ...ShowOption) error {
	_, result, err := df.analyze(callSite())
	if err != nil {
		return err
	}
	var text strings.Builder
	text.WriteString("root\n")
	for i, f := range result.Schema {
		writeBranch(&text, " |", f, fmt.Sprintf(" (nullable = %v)", result.Nullable[i]))
	}
	return newShowing(options).print(text.String())
}

var namesInTree = map[vector.Kind]string{
	vector.KindInt8: "byte", vector.KindInt16: "short", vector.KindInt32: "integer", vector.KindInt64: "long",
	vector.KindList: "array", vector.KindStruct: "struct", vector.KindMap: "map",
}

func writeBranch(text *strings.Builder, indent string, f vector.Field, nulls string) {
	name, special := namesInTree[f.Type.Kind]
	if !special {
		name = printable(f.Type.String())
	}
	fmt.Fprintf(text, "%s-- %s: %s%s\n", indent, printable(f.Name), name, nulls)
	switch indent, fields := indent+"    |", f.Type.Fields(); f.Type.Kind {
	case vector.KindList:
		writeBranch(text, indent, vector.Field{Name: "element", Type: *f.Type.Elem}, " (containsNull = true)")
	case vector.KindMap:
		writeBranch(text, indent, fields[0], "")
		writeBranch(text, indent, fields[1], " (valueContainsNull = true)")
	default:
		for _, field := range fields {
			writeBranch(text, indent, field, " (nullable = true)")
		}
	}
}

// Explain prints the query's stages, each a list of steps in the order that rows take. It runs none of them, so it
// shows what estimates lead to; `bobbin app stages` has what adaptive execution made of it.
func (df *DataFrame) Explain(ctx context.Context, options ...ShowOption) error {
	return df.act(ctx, callSite(), func(q physical.Query, _ StructType) error {
		text, err := df.session.engine.Explain(ctx, q)
		if err != nil {
			return err
		}
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			lines[i] = printable(line)
		}
		return newShowing(options).print(strings.Join(lines, "\n"))
	})
}
