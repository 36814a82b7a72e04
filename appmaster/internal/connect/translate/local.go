package translate

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

var (
	random = []string{"rand", "random", "randn", "randstr", "uniform", "uuid", "shuffle"}
	// byPartition is the functions whose values depend on how rows are partitioned.
	byPartition = append([]string{"monotonically_increasing_id", "spark_partition_id"}, random...)
)

// evaluate applies an op that has these expressions. Over createDataFrame's rows Spark evaluates them on its driver, as
// one partition, so that ids are consecutive and one seed gives all random numbers.
func (r *Request) evaluate(op ast.Op, exprs []*ast.Expr, input *spark.Relation) *ast.Relation {
	tree := r.relation(input)
	seesPartition := func(e *ast.Expr) bool {
		call, _ := e.Op.(ast.Call)
		return slices.Contains(byPartition, strings.ToLower(call.Name))
	}
	if slices.ContainsFunc(exprs, func(e *ast.Expr) bool { return e.Any(seesPartition) }) && r.isLocal(tree) {
		tree = ast.New(ast.Coalesce{Partitions: 1}, tree)
	}
	return ast.New(op, tree)
}

func (r *Request) isLocal(tree *ast.Relation) bool {
	if r.session.IsCached(tree) {
		return false
	}
	switch tree.Op.(type) {
	case ast.Values:
		return true
	case ast.Project, ast.WithColumns, ast.Rename, ast.RenameAll, ast.Drop, ast.As, ast.Under, ast.Filter, ast.FillNa, ast.DropNa, ast.Replace, ast.ToSchema:
		return r.isLocal(tree.Inputs[0])
	}
	return false
}
