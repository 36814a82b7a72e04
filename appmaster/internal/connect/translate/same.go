package translate

import (
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

// Same reports whether two frames are the same query. As Spark's sameSemantics may, it can miss that they are.
func (r *Request) Same(a, b *spark.Relation) (_ bool, err error) {
	defer catch(&err)
	first, second := r.relation(a), r.relation(b)
	r.analyze("", first)
	r.analyze("", second)
	return ast.Equal(first, second), nil
}
