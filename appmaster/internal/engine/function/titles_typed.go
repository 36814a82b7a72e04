package function

import (
	"math/big"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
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
		if first.IsTime() {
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
	}
	return Title(name, args)
}
