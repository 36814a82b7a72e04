package textvalue

import (
	"bytes"
	"cmp"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/timepattern"
)

// Parser reads values by some Rules. Each goroutine needs its own.
type Parser struct {
	rules                         Rules
	zone                          *time.Location
	casts                         vector.TimestampReader
	date, timestamp, timestampNTZ *timepattern.Parser
}

// NewParser compiles the patterns. One that serves only for writing is an error.
func (r Rules) NewParser() (p *Parser, err error) {
	compile := func(pattern string) (parser *timepattern.Parser) {
		if pattern != "" && err == nil {
			parser, err = timepattern.NewParser(pattern)
		}
		return parser
	}
	p = &Parser{r, r.location(), vector.TimestampReader{Zone: r.location()}, compile(cmp.Or(r.Date, "yyyy-MM-dd")), compile(r.Timestamp), compile(r.TimestampNTZ)}
	return p, err
}

// Set makes a row of v, which is neither a string nor nested, the value of a text, or returns false.
func (p *Parser) Set(v *vector.Vector, row int, text []byte) (ok bool) {
	switch v.Type.Kind {
	case vector.KindBool:
		v.Ints[row], ok = Bool(text)
	case vector.KindInt8, vector.KindInt16, vector.KindInt32, vector.KindInt64:
		v.Ints[row], ok = Int(text, v.Type)
	case vector.KindFloat, vector.KindDouble:
		v.Floats[row], ok = Float(text, v.Type)
	case vector.KindDecimal:
		var x vector.Int128
		if x, ok = Decimal(text, v.Type); ok {
			v.SetDecimal(row, x)
		}
	case vector.KindDate:
		if v.Ints[row], ok = p.Date(text); !ok && p.rules.DateFallback {
			v.Ints[row], ok = vector.CastDate(withoutGMT(text))
		}
	case vector.KindTimestamp:
		if v.Ints[row], ok = p.Timestamp(text); !ok && p.rules.TimestampFallback {
			v.Ints[row], ok = p.casts.Timestamp(withoutGMT(text))
		}
	case vector.KindTimestampNTZ:
		v.Ints[row], ok = p.clock(text)
	case vector.KindYearMonth, vector.KindDayTime:
		v.Ints[row], ok = vector.ParseInterval(Trim(text), v.Type)
	default:
	}
	return ok
}

// Append is Set for a new row, which is null if it returns false.
func (p *Parser) Append(v *vector.Vector, text []byte) bool {
	if v.Type.Layout() == vector.LayoutFloats {
		v.AppendFloat(0)
	} else {
		v.AppendInt(0)
	}
	ok := p.Set(v, v.Len()-1, text)
	if !ok {
		v.SetNull(v.Len() - 1)
	}
	return ok
}

// Bool reads true or false, in any case.
func Bool(text []byte) (int64, bool) {
	value := bytes.EqualFold(text, []byte("true"))
	return int64(vector.Bit(value)), value || bytes.EqualFold(text, []byte("false"))
}

func withoutGMT(text []byte) []byte { return bytes.Replace(text, []byte("GMT"), nil, 1) }

// Date reads by the pattern alone, which by default is yyyy-MM-dd.
func (p *Parser) Date(text []byte) (int64, bool) {
	if p.rules.Date == "" && len(text) == len(time.DateOnly) {
		return vector.ParseDate(text) // which is faster
	}
	return p.date.Date(text)
}

// Timestamp reads by the pattern, or if there is none as a cast does.
func (p *Parser) Timestamp(text []byte) (int64, bool) {
	if p.timestamp != nil {
		return p.timestamp.Timestamp(text, p.zone)
	}
	return p.casts.Timestamp(text)
}

func (p *Parser) clock(text []byte) (int64, bool) {
	if p.timestampNTZ != nil {
		clock, zoned, ok := p.timestampNTZ.Clock(text)
		return clock, ok && !zoned
	}
	clock, zoned, ok := p.casts.Clock(text)
	return clock, ok && !zoned
}
