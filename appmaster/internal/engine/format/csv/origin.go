package csv

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// EmptyRows says what a line of only delimiters is. Spreadsheets save an empty row that way, and programs write a row
// of nulls that way, so the line itself can't tell.
type EmptyRows uint8

// The choices.
const (
	EmptyRowsByOrigin EmptyRows = iota // go by what wrote the file
	KeepEmptyRows
	SkipEmptyRows
)

// Doubt says what to do with a row that is probably no data. In a file that a program has named, all rows are data
// unless it says Skip.
type Doubt uint8

// The choices.
const (
	Refuse Doubt = iota
	Keep
	Skip
)

func (f *file) doubts(d Doubt) bool { return d == Skip || d == Refuse && !f.byProgram }

// programName matches the names that Spark, Hadoop, pyarrow, DuckDB, Dask and Hive give to the files of a table.
var programName = regexp.MustCompile(`^(part-([mr]-)?\d+|data_\d+\.|\d+\.part|\d{6}_\d+)`)

var sparkName = regexp.MustCompile(`^part-\d{5,}-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[-.]c\d{3}`)

// fromSpreadsheet knows the marks that Excel and Google Sheets leave, and those programs don't.
func (f *file) fromSpreadsheet() bool { return f.crlf || f.text.First > 0 }

// nullsInEveryColumn reports whether the first rows make a row of nulls something to expect.
func (f *file) nullsInEveryColumn() bool {
	d, r := f.dialect, new(records)
	d.header = nil // which the sample starts with
	lines := f.sample[:bytes.LastIndexByte(f.sample, d.newline)+1]
	_, _ = d.tokenize(r, lines, len(lines), f.width) // The rows before a wrong one will do.
	hasNull := make([]bool, f.width)
	for i := range len(r.ends) - 1 {
		if r.ends[i+1] == r.ends[i]+1 {
			hasNull[i%f.width] = true
		}
	}
	return !slices.Contains(hasNull, false)
}

// skippedEmptyRow returns what to tell the user of a row that no option said to skip, or an error if it may well be data.
func (f *file) skippedEmptyRow(location string, offset int64) (notice string, err error) {
	const choice = "frame.KeepEmptyRows to read them as rows of nulls, or frame.SkipEmptyRows to leave them out"
	if !f.fromSpreadsheet() && f.nullsInEveryColumn() {
		return "", f.text.Invalid(offset, "the row has no values, and such rows could be blanks or data here; add %s", choice)
	}
	return fmt.Sprintf("%s has rows with no values, which were skipped as a spreadsheet's blank rows; add %s unannounced", location, choice), nil
}
