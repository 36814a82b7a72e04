package analyzer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// joinHints has Spark's names for the ways to join. There is one way to broadcast here, and one to shuffle.
var joinHints = map[string]plan.Hint{
	"broadcast": {Broadcast: true}, "broadcastjoin": {Broadcast: true}, "mapjoin": {Broadcast: true},
	"merge": {}, "shuffle_merge": {}, "mergejoin": {}, "shuffle_hash": {}, "shuffle_replicate_nl": {},
}

// namedHint is a join's hint for the relation that has some alias.
type namedHint struct {
	relation []string
	hint     plan.Hint
}

func namedHints(op ast.Hint) (hints []namedHint) {
	hint, isJoin := joinHints[strings.ToLower(op.Name)]
	for _, arg := range op.Args {
		if c, ok := asName(arg).Op.(ast.Column); ok && isJoin {
			hints = append(hints, namedHint{c.Parts, hint})
		}
	}
	return hints
}

// asName reads a hint's string as a name.
func asName(arg *ast.Expr) *ast.Expr {
	if c, ok := arg.Op.(ast.Literal); ok && c.Value.Type.Kind == vector.KindString && !c.Value.IsNull(0) {
		return ast.ParseName(c.Value.StringAt(0), nil)
	}
	return arg
}

// hint leaves a join's hint that names relations to qualify, and as Spark does ignores one that it doesn't know.
func hint(s *scope, op ast.Hint) (relation, error) {
	name := strings.ToLower(op.Name)
	if join, ok := joinHints[name]; ok && len(op.Args) == 0 {
		return s.then(join), nil
	} else if ok && len(namedHints(op)) < len(op.Args) {
		return relation{}, fmt.Errorf("the hint %s takes names of relations", op.Name)
	} else if !slices.Contains([]string{"coalesce", "repartition", "repartition_by_range", "rebalance"}, name) {
		return s.finish(), nil
	}
	shuffle := ast.Repartition{AnyNumber: true, ByRange: name == "repartition_by_range"}
	for i, arg := range op.Args {
		if c, ok := arg.Op.(ast.Literal); ok && i == 0 && c.Value.Type.IsInteger() && !c.Value.IsNull(0) {
			shuffle.Partitions, shuffle.AnyNumber = int(c.Value.Ints[0]), false
		} else if arg = asName(arg); isColumn(arg) && name != "coalesce" {
			shuffle.Keys = append(shuffle.Keys, arg)
		} else {
			return relation{}, fmt.Errorf("the hint %s can't take %v", op.Name, arg)
		}
	}
	if name == "coalesce" {
		return coalesce(s, ast.Coalesce{Partitions: shuffle.Partitions})
	}
	shuffle.AnyNumber = shuffle.AnyNumber || name == "rebalance"
	return repartition(s, shuffle)
}
