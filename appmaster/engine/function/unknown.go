package function

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Only SQL's syntax has these. A space in the name keeps a query from calling them as functions.
func init() {
	for name, kernel := range map[string]string{"is unknown": expr.OpIsNull, "is not unknown": expr.OpNotNull} {
		scalar(name, one, never, func(b *builder, args []*expr.Expr) *expr.Expr {
			if t := args[0].Type; t.Kind != vector.KindBool && t.Kind != vector.KindNull && (t.Kind != vector.KindString || b.mode().Legacy) {
				return b.failf("%s takes a boolean, not %v (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE)", strings.ToUpper(name), t)
			}
			return b.call(kernel, b.cast(args[0], vector.Bool))
		})
		titled(name, func(args []string) string { return "(" + args[0] + " " + strings.ToUpper(name) + ")" })
	}
}
