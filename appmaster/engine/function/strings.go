package function

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Strings.
func init() {
	kernels(one, ifAny, "upper", "lower", "initcap", "trim", "ltrim", "rtrim", "length", "md5", "sha1", "base64")
	kernels(two, ifAny, "like", "rlike", "startswith", "endswith", "contains", "instr", "split", "repeat")
	kernels(two, always, "get_json_object")
	kernels(three, ifAny, "substring", "substring_index", "replace", "translate", "lpad", "rpad", "regexp_extract", "regexp_replace")
	kernels(arity{1, many}, ifFirst, "concat_ws")
	scalar("sha2", two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		bits := b.constant(args[1], vector.Int64)
		if !slices.Contains([]int64{224, 256, 384, 512}, bits) {
			return b.failf("SHA2 has 224, 256, 384 or 512 bits, not %d", bits)
		}
		return b.call(fmt.Sprint("sha", bits), args[0])
	})
}
