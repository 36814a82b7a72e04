package textvalue

import (
	"cmp"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/timepattern"
)

// Printer writes values by some Rules.
type Printer struct{ date, timestamp, timestampNTZ *timepattern.Formatter }

// NewPrinter compiles the patterns that a row's type needs. One with a field that its type lacks is an error.
func (r Rules) NewPrinter(row vector.Type) (p *Printer, err error) {
	compile := func(pattern, usual string, t vector.Type) (f *timepattern.Formatter) {
		if row.Has(t.Kind) && err == nil {
			f, err = timepattern.NewFormatter(cmp.Or(pattern, usual), t, r.location())
		}
		return f
	}
	const clock = "yyyy-MM-dd'T'HH:mm:ss.SSS"
	p = &Printer{
		compile(r.Date, "yyyy-MM-dd", vector.Date), compile(r.Timestamp, clock+"XXXXX", vector.Timestamp), compile(r.TimestampNTZ, clock, vector.TimestampNTZ),
	}
	return p, err
}

// Append appends a row of v, which is neither null nor nested.
func (p *Printer) Append(dst []byte, v *vector.Vector, row int) []byte {
	switch v.Type.Kind {
	case vector.KindDate:
		return p.date.Append(dst, v.Ints[row])
	case vector.KindTimestamp:
		return p.timestamp.Append(dst, v.Ints[row])
	case vector.KindTimestampNTZ:
		return p.timestampNTZ.Append(dst, v.Ints[row])
	case vector.KindDecimal:
		return appendDecimal(dst, v, row)
	default:
		return (&vector.TextStyle{Hex: true}).Append(dst, v, row)
	}
}
