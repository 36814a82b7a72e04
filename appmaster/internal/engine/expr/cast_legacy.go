package expr

import (
	"bytes"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// legacyConversion returns what takes the place of a conversion, which may be nil, without ANSI mode.
func legacyConversion(from, to vector.Type, strict conversion) conversion {
	switch {
	case from.Kind == vector.KindString && to.IsInteger():
		return textToWhole
	case from.IsNumeric() && to.IsInteger():
		return wrapAround
	case isFloat(from) && to.Kind == vector.KindTimestamp:
		return saturatedSeconds
	case from.Kind == vector.KindDate && (to.IsNumeric() || to.Kind == vector.KindBool):
		return func(_, _ *vector.Vector, _ int) bool { return false }
	case from.Kind == vector.KindTimestamp && to.Kind == vector.KindBool, from.Kind == vector.KindBool && to.Kind == vector.KindTimestamp:
		return toBool
	case from.IsInteger() && to.Kind == vector.KindBinary:
		return toBigEndian
	}
	return strict
}

// textToWhole drops the digits after a point.
func textToWhole(out, in *vector.Vector, i int) (ok bool) {
	whole, fraction, hasPoint := bytes.Cut(vector.TrimBlanks(in.BytesAt(i)), []byte("."))
	if out.Ints[i], ok = vector.ParseInt(whole); hasPoint && (len(whole) == 0 || string(whole) == "-" || string(whole) == "+") {
		ok = true
	}
	return ok && len(bytes.TrimLeft(fraction, "0123456789")) == 0 && out.Ints[i] == wrap(out.Ints[i], out.Type)
}

// wrapAround converts a number to an integer as Java's casts do.
func wrapAround(out, in *vector.Vector, i int) bool {
	switch {
	case isFloat(in.Type) && out.Type.Kind == vector.KindInt64:
		out.Ints[i] = saturate(in.Floats[i], vector.Int64)
	case isFloat(in.Type):
		out.Ints[i] = wrap(saturate(in.Floats[i], vector.Int32), out.Type)
	default:
		out.Ints[i] = wrap(int64(wholePart(in.DecimalAt(i), in.Type.Scale).Lo), out.Type)
	}
	return true
}

// saturate truncates x to the nearest value of an integer type. NaN is 0.
func saturate(x float64, t vector.Type) int64 {
	bits := integerBits(t.Kind) - 1
	switch limit := float64(uint64(1) << bits); {
	case math.IsNaN(x):
		return 0
	case x >= limit:
		return 1<<bits - 1
	default:
		return int64(max(x, -limit))
	}
}

// saturatedSeconds makes a timestamp of any finite number of seconds.
func saturatedSeconds(out, in *vector.Vector, i int) bool {
	if isFloat(in.Type) {
		out.Ints[i] = saturate(in.Floats[i]*1e6, vector.Int64)
		return !math.IsNaN(in.Floats[i]) && !math.IsInf(in.Floats[i], 0)
	}
	if out.Ints[i] = in.Ints[i] * 1e6; out.Ints[i]/1e6 != in.Ints[i] {
		out.Ints[i] = math.MaxInt64 ^ in.Ints[i]>>63
	}
	return true
}

// wrappedSeconds makes a timestamp of a decimal, and in any mode keeps the low bits of one that is too large.
func wrappedSeconds(out, in *vector.Vector, i int) bool {
	extra := in.Type.Scale - 6
	out.Ints[i] = int64(wholePart(in.DecimalAt(i), max(extra, 0)).Lo * vector.Pow10(max(-extra, 0)).Lo)
	return true
}

func toBigEndian(out, in *vector.Vector, i int) bool {
	start := len(out.Bytes)
	for shift := integerBits(in.Type.Kind) - 8; shift >= 0; shift -= 8 {
		out.Bytes = append(out.Bytes, byte(in.Ints[i]>>shift))
	}
	out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(out.Bytes))}
	return true
}
