package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// What depends on a row's place.
func init() {
	kernels(none, never, expr.OpPartition)
	scalar("monotonically_increasing_id", none, never, func(b *builder, _ []*expr.Expr) *expr.Expr {
		return b.call("monotonically_increasing_id", b.call(expr.OpPartition))
	})
	for _, name := range []string{"rand", "randn"} {
		scalar(name, one, never, func(b *builder, args []*expr.Expr) *expr.Expr {
			return b.call(name, expr.Int(vector.Int64, b.constant(args[0], vector.Int64)), b.call(expr.OpPartition))
		})
	}
}
