package frame

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/csv"
)

// A FileOption changes how files are read or written. Giving one where it means nothing is an error.
type FileOption struct {
	name  string
	uses  fileUse
	apply func(*fileOptions) error
}

// fileUse is a set of the methods that read and write files.
type fileUse uint8

const (
	readsCSV fileUse = 1 << iota
	readsJSON
	readsParquet
	readsLines
	writesCSV
	writesJSON
	writesParquet

	readsText = readsCSV | readsJSON | readsLines
	reads     = readsText | readsParquet
	writes    = writesCSV | writesJSON | writesParquet
)

type fileOptions struct {
	csv.Format
	listing                               format.Listing
	multiLine, wholeText, ignoreChecksums bool
	compression, modeName                 string
	rowGroupRows                          int
	partitionBy                           []string
	mode                                  format.Mode
}

func applyOptions(method string, use fileUse, options []FileOption) (o fileOptions, err error) {
	for _, option := range options {
		if option.uses&use == 0 {
			return o, fmt.Errorf("frame.%s means nothing to %s; leave it out", option.name, method)
		}
		if err := option.apply(&o); err != nil {
			return o, fmt.Errorf("frame.%s: %w", option.name, err)
		}
	}
	return o, nil
}

func setting(name string, uses fileUse, set func(*fileOptions)) FileOption {
	return FileOption{name, uses, func(o *fileOptions) error {
		set(o)
		return nil
	}}
}

var (
	// Header says that a CSV file's first row has, or is to have, the columns' names.
	Header = setting("Header", readsCSV|writesCSV, func(o *fileOptions) { o.Header = true })
	// InferSchema finds the types of CSV columns from all of their values. Without it or a Schema, they are strings.
	InferSchema = setting("InferSchema", readsCSV|readsJSON, func(o *fileOptions) { o.InferSchema = true })
	// DecimalComma reads 1.234,5 in CSV as a number. InferSchema sees that by itself unless the file is ambiguous.
	DecimalComma = setting("DecimalComma", readsCSV, func(o *fileOptions) { o.DecimalComma = true })
	// KeepEmptyRows reads a CSV line that has only delimiters as a row of nulls. That is the default for the files that
	// Spark and the like write, which are known by names such as part-00000.csv.
	KeepEmptyRows = setting("KeepEmptyRows", readsCSV, func(o *fileOptions) { o.EmptyRows = csv.KeepEmptyRows })
	// SkipEmptyRows leaves such lines out. That is the default for other files, and the job then says so.
	SkipEmptyRows = setting("SkipEmptyRows", readsCSV, func(o *fileOptions) { o.EmptyRows = csv.SkipEmptyRows })
	// Lenient is Spark's PERMISSIVE mode: short rows are padded, long ones cut, and what can't be read is null.
	Lenient = setting("Lenient", readsText, func(o *fileOptions) { o.Lenient = true })
	// SkipTotals leaves out the last row of a CSV file if its numbers are the sums of their columns. Without this or
	// KeepTotals such a row is an error.
	SkipTotals = setting("SkipTotals", readsCSV, func(o *fileOptions) { o.Totals = csv.Skip })
	// KeepTotals reads such a row as data.
	KeepTotals = setting("KeepTotals", readsCSV, func(o *fileOptions) { o.Totals = csv.Keep })
	// SkipRepeatedHeaders leaves out the rows of a CSV file that repeat its header. Without this or KeepRepeatedHeaders
	// such a row is an error.
	SkipRepeatedHeaders = setting("SkipRepeatedHeaders", readsCSV, func(o *fileOptions) { o.RepeatedHeaders = csv.Skip })
	// KeepRepeatedHeaders reads such rows as data.
	KeepRepeatedHeaders = setting("KeepRepeatedHeaders", readsCSV, func(o *fileOptions) { o.RepeatedHeaders = csv.Keep })
	// MergeSchema takes the columns of all files, with nulls where a file lacks one. For Parquet that is the default,
	// unless there are more than 64 files on S3 or HDFS.
	MergeSchema = setting("MergeSchema", readsCSV|readsParquet, func(o *fileOptions) { o.MergeSchema = true })
	// IgnoreChecksums reads the pages of a Parquet file even if their checksums are wrong, as Spark does.
	IgnoreChecksums = setting("IgnoreChecksums", readsParquet, func(o *fileOptions) { o.ignoreChecksums = true })
	// MultiLine lets JSON objects span lines anywhere in a file. Without it, the file's first 64 KiB must show that they do.
	MultiLine = setting("MultiLine", readsJSON, func(o *fileOptions) { o.multiLine = true })
	// WholeText makes one row of each text file, and not of each line.
	WholeText = setting("WholeText", readsLines, func(o *fileOptions) { o.wholeText = true })
	// AllFiles also reads what seems no part of a table: folders among its files, and copies such as orders.csv.bak.
	AllFiles = setting("AllFiles", reads, func(o *fileOptions) { o.listing.Subfolders, o.listing.ReadCopies = format.ReadSubfolders, true })
	// SkipSubfolders leaves out the folders that lie among a table's files or key=value folders.
	SkipSubfolders = setting("SkipSubfolders", reads, func(o *fileOptions) { o.listing.Subfolders = format.SkipSubfolders })
)

// Schema names the columns to read and their types, as in "id bigint, amount decimal(10,2)". Columns are found by
// name. In a CSV file without a header, or whose header has other names, they are found by position.
func Schema(ddl string) FileOption {
	return FileOption{"Schema", readsCSV | readsJSON | readsParquet, func(o *fileOptions) (err error) {
		o.Schema, err = vector.ParseSchema(ddl)
		return err
	}}
}

func character(name string, uses fileUse, c rune, field func(*fileOptions) *byte) FileOption {
	return FileOption{name, uses, func(o *fileOptions) error {
		if c <= 0 || c > '~' || slices.Contains([]rune{'"', '\n', '\r'}, c) {
			return fmt.Errorf("%q must be an ASCII character other than a quote or a line ending", c)
		}
		*field(o) = byte(c)
		return nil
	}}
}

// Delimiter separates CSV fields. Without it, a header shows whether that is a comma, semicolon, tab or bar.
func Delimiter(c rune) FileOption {
	return character("Delimiter", readsCSV|writesCSV, c, func(o *fileOptions) *byte { return &o.Delimiter })
}

// Escape makes the quote after it part of a quoted CSV field, as a second quote always does. Without it that is
// a backslash, as Spark writes, in the files that show so; '"' says that there is none.
func Escape(c rune) FileOption {
	if c == '"' {
		return setting("Escape", readsCSV, func(o *fileOptions) { o.Escape = '"' })
	}
	return character("Escape", readsCSV, c, func(o *fileOptions) *byte { return &o.Escape })
}

// NullValue is how a CSV file writes a null, such as "NA". An empty field is read as null in any case.
func NullValue(text string) FileOption {
	return setting("NullValue", readsCSV|writesCSV, func(o *fileOptions) { o.NullValue = text })
}

// SkipLines leaves out the first lines of each CSV file, such as a title above the header.
func SkipLines(n int) FileOption {
	return setting("SkipLines", readsCSV, func(o *fileOptions) { o.SkipLines, o.HasSkipLines = n, true })
}

// Encoding names the encoding of text files, such as "windows-1252". Without it they are UTF-8, or UTF-16 if they
// start with its byte-order mark.
func Encoding(name string) FileOption {
	return setting("Encoding", readsText, func(o *fileOptions) { o.Encoding = name })
}

func positive(name string, uses fileUse, n int, field func(*fileOptions) *int) FileOption {
	return FileOption{name, uses, func(o *fileOptions) error {
		if *field(o) = n; n < 1 {
			return errors.New("it must be at least 1")
		}
		return nil
	}}
}

// MaxRecordBytes is the longest record of a text file, which is otherwise 8 MiB.
func MaxRecordBytes(n int) FileOption {
	return positive("MaxRecordBytes", readsText, n, func(o *fileOptions) *int { return &o.MaxRecord })
}
