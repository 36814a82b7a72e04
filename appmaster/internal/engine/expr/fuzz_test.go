package expr

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// FuzzPatterns passes if no pattern or text makes a function panic.
func FuzzPatterns(f *testing.F) {
	for _, pattern := range []string{`\s+`, `[^a]`, `[é-ü]+?`, `(?i)k`, "aa", `a\%_%`, "yy-MM-dd'T'H.SSS", "$.a['b'][0]", `(a)|\b`, "%2$,08d%<x%3$.2e", "S$9,099.9", "#,##0.0#", "a://b@[::1]:2/?c#d"} {
		f.Add(pattern, "aaa  K\xffé")
		f.Add(pattern, `{"a":{"b":[1]}}`)
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		for _, name := range []string{"like", "try_to_number", "parse_url", "query_value", "decode", "encode", "to_timestamp", "get_json_object"} {
			textOfCall(name, text, pattern)
		}
		textOfCall("date_format", "2024-02-29", pattern)
		textOfCall("regexp_replace", text, pattern, text, 1)
		textOfCall("split", text, pattern, len(text)%4)
		textOfCall("format_string", pattern, text, len(text), 0.125, nil)
		for _, name := range []string{"format_number", "number_to_char"} {
			textOfCall(name, Int(vector.Decimal(9, 2), int64(len(text)*len(text)*99-500)), pattern)
		}
		for _, name := range []string{"unbase64", "strict_unbase64", "unhex", "url_decode", "soundex", "initcap", "reverse"} {
			textOfCall(name, pattern)
		}
		textOfCall("split_part", text, pattern, len(text)%7-3)
		textOfCall("aes_decrypt", pattern, "0123456789abcdef", []string{"ECB", "CBC", "GCM"}[len(text)%3], "DEFAULT", "")
		textOfCall("substring_index", text, pattern, len(text)%7-3)
	})
}

func TestDecimalArithmeticAgreesWithBig(t *testing.T) {
	operand := func(t *rapid.T) (*Expr, *big.Rat) {
		precision := rapid.SampledFrom([]int{5, 18, 30, 38}).Draw(t, "precision")
		scale, digits := rapid.IntRange(0, precision).Draw(t, "scale"), rapid.IntRange(1, precision).Draw(t, "digits")
		text := rapid.SampledFrom([]string{"", "-"}).Draw(t, "sign") + rapid.StringOfN(rapid.RuneFrom([]rune("9150")), precision+1-digits, -1, precision+1-digits).Draw(t, "text")
		unscaled, _ := vector.ParseDecimal([]byte(text), 0)
		v := vector.New(vector.Decimal(precision, scale))
		v.AppendDecimal(unscaled)
		return Literal(v), new(big.Rat).SetFrac(unscaled.Big(), vector.Pow10(scale).Big())
	}
	rapid.Check(t, func(t *rapid.T) {
		a, x := operand(t)
		b, y := operand(t)
		exact := map[string]*big.Rat{"+": new(big.Rat).Add(x, y), "-": new(big.Rat).Sub(x, y), "*": new(big.Rat).Mul(x, y)}
		if y.Sign() != 0 {
			exact["/"] = new(big.Rat).Quo(x, y)
			whole := new(big.Rat).SetInt(new(big.Int).Quo(exact["/"].Num(), exact["/"].Denom()))
			exact["%"] = whole.Sub(x, whole.Mul(whole, y))
		}
		for op, want := range exact {
			got, _ := ansi.Call(op, a, b) // which stays a call if it overflows
			unscaled, ok := vector.ParseDecimal([]byte(want.FloatString(got.Type.Scale)), got.Type.Scale)
			if ok = ok && unscaled.Fits(got.Type.Precision); ok != got.IsConstant() || ok && got.Value.DecimalAt(0) != unscaled {
				t.Fatalf("%v %s %v is %v, not %s", a, op, b, got, want.FloatString(got.Type.Scale))
			}
		}
	})
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	asRegexp := strings.NewReplacer("%", ".*", "_", ".")
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringOfN(rapid.RuneFrom([]rune("aé%_")), 0, 6, -1).Draw(t, "pattern")
		re := regexp.MustCompile("^" + asRegexp.Replace(pattern) + "$")
		for _, text := range rapid.SliceOfN(rapid.StringOfN(rapid.RuneFrom([]rune("aéb")), 0, 6, -1), 20, 20).Draw(t, "texts") {
			if got := textOfCall("like", text, pattern); got != fmt.Sprint("boolean ", re.MatchString(text)) {
				t.Fatalf("%q like %q is %s", text, pattern, got)
			}
		}
	})
}

// The tight loops must give what the careful ways do.
func TestShortCutsChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, y := rapid.Float64().Draw(t, "x"), rapid.Float64().Draw(t, "y")
		if got, want := remainder(x, y), math.Mod(x, y); math.Float64bits(got) != math.Float64bits(want) && y != 0 {
			t.Fatalf("%v %% %v is %v, not %v", x, y, want, got)
		}
		in := Int(vector.Decimal(19, rapid.IntRange(0, 19).Draw(t, "scale")), rapid.Int64().Draw(t, "digits")).Value
		for _, to := range []vector.Type{vector.Int16, vector.Int64, vector.Decimal(3, 1), vector.Decimal(20, 2)} {
			quick, careful := Int(to, 0).Value, Int(to, 0).Value
			if castAtOnce(quick, in) && (!rescale(careful, in, 0) || quick.DecimalAt(0) != careful.DecimalAt(0)) {
				t.Fatalf("%v as %v is not %v", Literal(in), to, Literal(quick))
			}
		}
	})
}
