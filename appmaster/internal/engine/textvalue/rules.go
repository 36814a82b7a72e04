// Package textvalue reads and writes single values as Spark's CSV and JSON do, which is as Java does, and not as a cast
// would. It also has the options that those two formats share.
package textvalue

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/option"
	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
	"github.com/bobbin/bobbin/appmaster/internal/engine/timepattern"
)

// Mode says what becomes of a record that is malformed, or has a value of the wrong type.
type Mode uint8

// The modes.
const (
	Permissive Mode = iota // what can't be read is null
	DropMalformed
	FailFast
)

// Rules are the options of both CSV and JSON.
type Rules struct {
	Mode    Mode
	Corrupt string // the column, if the schema has it, that holds the text of a malformed record
	Zone    string

	Date, Timestamp, TimestampNTZ   string // patterns; empty for the default
	DateFallback, TimestampFallback bool   // a text that doesn't fit the pattern is read as a cast would

	NegativeScales bool // NegativeScale may be inferred; a setting, and no option
}

// RulesOf reads the options, for a session in a zone.
func RulesOf(o *option.Set, zone string) Rules {
	r := Rules{Corrupt: o.Text("columnNameOfCorruptRecord", "_corrupt_record"), Zone: o.Text("timeZone", cmp.Or(zone, "UTC"))}
	switch strings.ToUpper(o.Text("mode", "")) { // Spark takes any other for PERMISSIVE.
	case "DROPMALFORMED":
		r.Mode = DropMalformed
	case "FAILFAST":
		r.Mode = FailFast
	}
	_, err := vector.LoadZone(r.Zone)
	o.Fail(err)
	r.Date, r.Timestamp, r.TimestampNTZ = pattern(o, "dateFormat"), pattern(o, "timestampFormat"), pattern(o, "timestampNTZFormat")
	const fallback = "enableDateTimeParsingFallback"
	r.DateFallback, r.TimestampFallback = o.Flag(fallback, r.Date == ""), o.Flag(fallback, r.Timestamp == "")
	o.Only("locale", "en-US")
	if ratio, err := strconv.ParseFloat(o.Text("samplingRatio", "1"), 64); err != nil || ratio <= 0.99 {
		o.Refuse("samplingRatio", "leave it out to infer types from all rows")
	}
	return r
}

// pattern refuses a wrong one, which Spark minds only if a column needs it.
func pattern(o *option.Set, name string) string {
	text, given := o.Lookup(name)
	if _, err := timepattern.NewFormatter(text, vector.Timestamp, nil); given && (err != nil || text == "") {
		o.Refuse(name, "write it like yyyy-MM-dd HH:mm:ss")
	}
	return text
}

func (r Rules) location() *time.Location {
	zone, _ := vector.LoadZone(cmp.Or(r.Zone, "UTC")) // RulesOf has checked it.
	return zone
}

// CorruptIn returns the position of the column for malformed records, or -1.
func (r Rules) CorruptIn(schema vector.Schema) int {
	for i, field := range schema {
		if field.Name == r.Corrupt {
			return i
		}
	}
	return -1
}

// Check refuses a schema that can't be read by these rules.
func (r Rules) Check(schema vector.Schema) error {
	if at := r.CorruptIn(schema); at >= 0 && schema[at].Type.Kind != vector.KindString {
		return fmt.Errorf("the column %q is for the text of malformed records, so its type must be string (INVALID_CORRUPT_RECORD_TYPE)", r.Corrupt)
	}
	if vector.Struct(schema...).Has(vector.KindCalendar) {
		return refusal.Errorf("reading the type interval from text")
	}
	return nil
}

// Malformed is the error for a record under FailFast.
func Malformed(record []byte) error {
	return fmt.Errorf(`%.200q is malformed or doesn't fit the schema (MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION); `+
		`mend it, or use mode="PERMISSIVE" to read what doesn't fit as null`, record)
}
