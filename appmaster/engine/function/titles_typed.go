package function

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// titleByTypes is Title for a call of two arguments that Spark may turn into another, by their types, before it names it.
func titleByTypes(name string, args []string, types []vector.Type) string {
	first := types[0]
	switch name = strings.ToLower(name); name {
	case "lpad", "rpad":
		if first.Kind == vector.KindBinary {
			return bracketed(name, []string{args[0], args[1], "X'00'"})
		}
	case "to_char", "to_varchar":
		format := strings.ToLower(strings.TrimSpace(args[1]))
		if isTimeType(first) {
			return Title("date_format", args)
		} else if first.Kind == vector.KindBinary && format == "utf-8" {
			return bracketed(name, args)
		} else if first.Kind == vector.KindBinary {
			return Title(format, args[:1])
		}
	case expr.OpEqual, "==": // which only without ANSI mode takes a boolean and a number
		for k := range args {
			if n, isLiteral := new(big.Rat).SetString(args[k]); isLiteral && types[k].IsNumeric() && types[1-k].Kind == vector.KindBool {
				if n.Sign() == 0 {
					return Title(expr.OpNot, args[1-k:][:1])
				} else if n.RatString() == "1" {
					return args[1-k]
				}
			}
		}
	case expr.OpLess, expr.OpLessEqual, expr.OpGreater, expr.OpGreaterEqual:
		for k := range args {
			if limit, isLiteral := new(big.Rat).SetString(args[k]); isLiteral && types[k].Kind == vector.KindDecimal && types[1-k].IsInteger() {
				return titleWithWholeLimit(name, args, k, limit)
			}
		}
	}
	return Title(name, args)
}

// titleWithWholeLimit is for an integer's comparison with a decimal, argument k, which Spark rounds to the same effect.
func titleWithWholeLimit(op string, args []string, k int, limit *big.Rat) string {
	whole, isAbove := new(big.Int).Div(limit.Num(), limit.Denom()), strings.HasPrefix(op, "<") == (k == 1)
	if isStrict := !strings.HasSuffix(op, "="); isAbove == isStrict && !limit.IsInt() {
		whole.Add(whole, big.NewInt(1))
	}
	if !whole.IsInt64() {
		return strconv.FormatBool(isAbove == (whole.Sign() > 0))
	}
	args = slices.Clone(args)
	args[k] = whole.String()
	return Title(op, args)
}
