package expr

import (
	"cmp"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
)

// The functions that write numbers by a format, and read them.
func init() {
	text, canFail := vector.String, func(*Expr) bool { return false }
	registerPatterned("format_string", function{bind: bindFormatString, seesNulls: true, totalIf: canFail}, 0, formatString)
	keepsFirst := func(second vector.Type) binder {
		return func(m Mode, args []*Expr) (vector.Type, error) { return takes(text, args[0].Type, second)(m, args) }
	}
	register("format_places", function{bind: keepsFirst(vector.Int32), kernel: formatPlaces})
	registerFormatted("format_number", function{bind: keepsFirst(text), total: true}, 1, formatNumber)
	registerFormatted("number_to_char", function{bind: keepsFirst(text), total: true}, 1, numberToChar)
	registerFormatted("to_number", function{bind: bindToNumber}, 1, toNumber(func(text, template string) error {
		return fmt.Errorf("%.100q doesn't match %q (INVALID_FORMAT.MISMATCH_INPUT); use try_to_number", text, template)
	}))
	registerFormatted("try_to_number", function{bind: bindToNumber, total: true}, 1, toNumber(func(_, _ string) error { return nil }))
}

func bindFormatString(m Mode, args []*Expr) (vector.Type, error) {
	return takes(vector.String, vector.String)(m, args[:1])
}

func formatString(call *Expr, format string) (Kernel, error) {
	f, err := javatext.NewFormatter(format, Types(call.Args[1:]))
	return buildsTextOrFails(func(dst []byte, args []*vector.Vector, i int) ([]byte, error) { return f.Append(dst, args[1:], i) }), err
}

const inThousands = "#,##0"

func formatPlaces(*Expr) Kernel {
	const mostOfDoubles = 340
	f, _ := javatext.NewDecimalFormat(inThousands)
	return buildsTextOrFails(func(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
		places := int(args[1].Ints[i])
		if args[0].Type.Kind != vector.KindDecimal {
			places = min(places, mostOfDoubles)
		}
		if f.LeastPlaces, f.MostPlaces = places, places; places < 0 {
			return nil, errNull
		} else if places > maxBatchText {
			return nil, errTextTooLong
		}
		return f.Append(dst, args[0], i), nil
	})
}

func formatNumber(_ *Expr, pattern string) (Kernel, error) {
	f, err := javatext.NewDecimalFormat(cmp.Or(pattern, inThousands))
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte { return f.Append(dst, args[0], i) }), err
}

func numberToChar(_ *Expr, template string) (Kernel, error) {
	t, err := newNumberTemplate(template)
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte { return t.append(dst, args[0], i) }), err
}

func bindToNumber(m Mode, args []*Expr) (vector.Type, error) {
	result, err := takes(vector.Decimal(10, 0), vector.String, vector.String)(m, args)
	if err != nil || !args[1].IsConstant() {
		return result, err
	}
	t, err := newNumberTemplate(args[1].Value.StringAt(0))
	if err != nil {
		return result, err
	} else if t.precision > vector.MaxPrecision {
		return result, fmt.Errorf("a decimal has at most %d digits (DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION)", vector.MaxPrecision)
	}
	return vector.Decimal(t.precision, t.scale), nil
}

// toNumber gives null where mismatch gives no error.
func toNumber(mismatch func(text, template string) error) preparer {
	return func(_ *Expr, template string) (Kernel, error) {
		t, err := newNumberTemplate(template)
		return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
			x, ok := t.parse(args[0].StringAt(i))
			if out.SetDecimal(i, x); !ok {
				out.SetNull(i)
				return mismatch(args[0].StringAt(i), template)
			}
			return nil
		}), err
	}
}
