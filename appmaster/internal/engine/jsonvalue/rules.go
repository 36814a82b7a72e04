package jsonvalue

import (
	"bytes"
	"encoding/base64"
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/option"
	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// Rules are Spark's options for JSON.
type Rules struct {
	textvalue.Rules
	Syntax
	PrimitivesAsString, PreferDecimal, InferTimestamp, DropIfAllNull bool // for inferring types
	KeepNulls                                                        bool // for writing
}

// RulesOf reads the options, for a session in a zone.
func RulesOf(o *option.Set, zone string) *Rules {
	o.Only("allowNonNumericNumbers", "true")
	o.Only("pretty", "false")
	o.Only("writeNonAsciiCharacterAsCodePoint", "false")
	o.Ignore("useUnsafeRow")
	return &Rules{
		Rules: textvalue.RulesOf(o, zone),
		Syntax: Syntax{
			Comments: o.Flag("allowComments", false), BareKeys: o.Flag("allowUnquotedFieldNames", false), SingleQuotes: o.Flag("allowSingleQuotes", true),
			LeadingZeros: o.Flag("allowNumericLeadingZeros", false), AnyEscape: o.Flag("allowBackslashEscapingAnyCharacter", false),
			Controls: o.Flag("allowUnquotedControlChars", false),
		},
		PrimitivesAsString: o.Flag("primitivesAsString", false), PreferDecimal: o.Flag("prefersDecimal", false),
		InferTimestamp: o.Flag("inferTimestamp", false), DropIfAllNull: o.Flag("dropFieldIfAllNull", false), KeepNulls: !o.Flag("ignoreNullFields", true),
	}
}

// NewDecoder makes a Decoder that follows the rules.
func (r *Rules) NewDecoder() (*Decoder, error) {
	parser, err := r.NewParser()
	return &Decoder{rules: r, parser: parser}, err
}

// NewEncoder makes an Encoder that follows the rules, for values of a type.
func (r *Rules) NewEncoder(t vector.Type) (*Encoder, error) {
	if !hasPlainKeys(t) {
		return nil, refusal.Errorf("writing the keys of %v as JSON", t).Instead("make them strings")
	}
	printer, err := r.NewPrinter(t)
	return &Encoder{printer: printer, keepNulls: r.KeepNulls}, err
}

// hasPlainKeys rules out the keys of maps that Spark writes as whatever Java object holds them.
func hasPlainKeys(t vector.Type) bool {
	children := t.Children()
	if t.Kind == vector.KindMap {
		isOdd := func(t vector.Type) bool { return t.Kind > vector.KindString }
		if key := children[0]; key.Kind == vector.KindBinary || key.IsNested() && (key.Kind != vector.KindStruct || slices.ContainsFunc(key.Children(), isOdd)) {
			return false
		}
	}
	return !slices.ContainsFunc(children, func(child vector.Type) bool { return !hasPlainKeys(child) })
}

// byToken is scalar by Spark's rules, in which a string is no integer or boolean whatever it holds, and an integer may
// be a timestamp in seconds. If it returns false, it has added a null.
func (d *Decoder) byToken(v *vector.Vector, start, end int) bool {
	text := d.text[start:end]
	switch kind := v.Type.Kind; {
	case kind == vector.KindNull:
		v.AppendNull()
		return true
	case text[0] == '"':
		return d.quoted(v, d.unescape(text[1:len(text)-1]))
	case kind == vector.KindString && d.Source != nil:
		v.AppendBytes(d.Source(start, end))
		return true
	case kind == vector.KindString:
		first := len(v.Bytes)
		v.Bytes = AppendRewritten(v.Bytes, d.text, start, end)
		v.EndValue(first)
		return true
	case kind == vector.KindInt8, kind == vector.KindTimestamp:
		x, ok := vector.ParseInt(text)
		if ok && kind == vector.KindTimestamp {
			v.AppendInt(x * 1e6)
			return true
		} else if ok && math.MinInt8 <= x && x <= math.MaxUint8 {
			v.AppendInt(int64(int8(x)))
			return true
		}
	case v.Type.IsNumeric() && string(text) == "-0": // which is an integer first
		return d.parser.Append(v, text[1:])
	case v.Type.IsNumeric(), kind == vector.KindBool:
		return d.parser.Append(v, text)
	}
	v.AppendNull()
	return false
}

var quotedFloats = map[string]float64{
	"NaN": math.NaN(), "Infinity": math.Inf(1), "+Infinity": math.Inf(1), "+INF": math.Inf(1), "-Infinity": math.Inf(-1), "-INF": math.Inf(-1),
}

func (d *Decoder) quoted(v *vector.Vector, text []byte) bool {
	switch kind := v.Type.Kind; {
	case kind == vector.KindString:
		v.AppendBytes(text)
		return true
	case kind == vector.KindBinary:
		if decoded, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(text)); err == nil {
			v.AppendBytes(decoded)
			return true
		}
	case v.Type.Layout() == vector.LayoutFloats:
		if x, ok := quotedFloats[string(text)]; ok {
			v.AppendFloat(x)
			return true
		}
	case len(text) > 0 && !v.Type.IsInteger() && kind != vector.KindBool:
		ok := d.parser.Append(v, text)
		if last := v.Len() - 1; !ok && kind == vector.KindDate && d.rules.DateFallback { // Spark once wrote days since 1970.
			v.Ints[last], ok = textvalue.Int(text, vector.Int32)
			v.Nulls[last] = !ok
		}
		return ok
	}
	v.AppendNull()
	return false
}

// TypeOf infers the type of a value that is neither an array nor an object. It is for a Decoder that follows Rules.
func (d *Decoder) TypeOf(text []byte) vector.Type {
	switch r := d.rules; {
	case text[0] == 'n' || string(text) == `""`:
		return vector.Null
	case text[0] == '"':
		return d.typeOfQuoted(text[1 : len(text)-1])
	case r.PrimitivesAsString:
		return vector.String
	case text[0] == 't' || text[0] == 'f':
		return vector.Bool
	}
	if _, ok := vector.ParseInt(text); ok {
		return vector.Int64
	}
	precision, scale, ok := textvalue.Digits(text)
	if ok && scale >= 0 && max(precision, scale) <= vector.MaxPrecision && (d.rules.PreferDecimal || !bytes.ContainsAny(text, ".eE")) {
		return vector.Decimal(max(precision, scale), scale)
	}
	return vector.Double
}

func (d *Decoder) typeOfQuoted(text []byte) vector.Type {
	if d.rules.PreferDecimal {
		precision, scale, ok := textvalue.Digits(bytes.ReplaceAll(d.unescape(text), []byte(","), nil))
		if ok && 0 <= scale && scale <= precision && precision <= vector.MaxPrecision {
			return vector.Decimal(precision, scale)
		}
	}
	if d.rules.InferTimestamp {
		if _, ok := d.parser.Timestamp(d.unescape(text)); ok {
			return vector.Timestamp
		}
	}
	return vector.String
}
