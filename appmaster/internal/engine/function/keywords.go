package function

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// parameters has the names of those functions' parameters that Spark lets a call name.
var parameters = map[string][]string{
	"explode": {"collection"}, "posexplode": {"collection"}, "inline": {"input"},
	"mask": {"str", "upperChar", "lowerChar", "digitChar", "otherChar"},
}

// ByPosition puts the arguments that are an ast.Keyword in their parameters' places.
func ByPosition(name string, args []*ast.Expr) ([]*ast.Expr, error) {
	names := parameters[strings.TrimSuffix(strings.ToLower(name), "_outer")]
	if names == nil {
		return nil, ast.Unsupportedf("a named argument of %s", name)
	}
	placed, named := make([]*ast.Expr, max(len(args), len(names))), false
	for at, arg := range args {
		if keyword, ok := arg.Op.(ast.Keyword); ok {
			if at, arg, named = slices.Index(names, keyword.Name), arg.Args[0], true; at < 0 {
				return nil, fmt.Errorf("%s has the parameters %q, and not %q (UNRECOGNIZED_PARAMETER_NAME)", name, names, keyword.Name)
			}
		} else if named {
			return nil, fmt.Errorf("an argument of %s that has no name follows one that has (UNEXPECTED_POSITIONAL_ARGUMENT)", name)
		}
		if placed[at] != nil {
			return nil, fmt.Errorf("%s is given %q twice (DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT)", name, names[at])
		}
		placed[at] = arg
	}
	if slices.Contains(placed[:len(args)], nil) {
		return nil, ast.Unsupportedf("leaving out an argument of %s before a named one", name)
	}
	return placed[:len(args)], nil
}
