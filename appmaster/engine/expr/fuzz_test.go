package expr

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// FuzzPatterns passes if no pattern or text makes a function panic.
func FuzzPatterns(f *testing.F) {
	for _, pattern := range []string{`\s+`, `[^a]`, `[é-ü]+?`, `(?i)k`, "aa", `a\%_%`, "yy-MM-dd'T'H.SSS", "$.a['b'][0]", `(a)|\b`} {
		f.Add(pattern, "aaa  K\xffé")
		f.Add(pattern, `{"a":{"b":[1]}}`)
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		for _, name := range []string{"like", "to_timestamp", "get_json_object"} {
			textOfCall(name, text, pattern)
		}
		textOfCall("date_format", "2024-02-29", pattern)
		textOfCall("regexp_replace", text, pattern, text, 1)
		textOfCall("split", text, pattern, len(text)%4)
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
