// Package function is the one registry of what a query can call: scalar, aggregate, window and table functions, under
// Spark's names. An entry says how many arguments a function takes, when it can be null, and how it is built of the
// kernels of package expr and the basic aggregates of package operator. That gives it to every way of writing a query.
package function

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// Kind says which rows a function sees, and so where it may be called.
type Kind uint8

// The kinds of function.
const (
	Scalar    Kind = iota // one row
	Aggregate             // a group, or a window
	Window                // an ordered window
	Table                 // one row, of which it makes any number
)

// Function is an entry of the registry.
type Function struct {
	Kind Kind
	// Distinct has an aggregate see each different value once, asked or not.
	Distinct bool

	takes, lambdas arity
	// unnamed, for a function that TakesNames, names the field of an argument that has no name.
	unnamed func(position int) string
	nulls   nulls
	// build is for all but a table function, which has generate.
	build    func(b *builder, args []*expr.Expr) *expr.Expr
	generate func(b *builder, args []*expr.Expr) []Generated
}

// arity is the least and the most arguments.
type arity [2]int

const many = math.MaxInt

// Value is an argument or a result.
type Value struct {
	*expr.Expr
	Nullable bool
}

// Generated is a column of a table function: the list of its values for a row. All of a call's are of one length.
type Generated struct {
	Name     string
	List     *expr.Expr
	Nullable bool
}

// Context is what a call may depend on besides its arguments.
type Context struct {
	Settings settings.Values
	Now      time.Time // the same for a whole query
	Seed     int64     // unless 0, what a random function draws from if it is given no seed
	Rows     Rows      // nil for a scalar or table function
}

// Rows is the group or the window that a call sees. What its methods return are columns of the result.
type Rows interface {
	// Basic applies f over the rows, or over a frame of a window if that isn't nil.
	Basic(f operator.Func, arg *expr.Expr, frame *operator.WindowFrame) (*expr.Expr, error)
	// GroupingID has a bit for each key, or for all if none is given, that is set if the row's grouping set lacks it.
	GroupingID(keys []*expr.Expr) (*expr.Expr, error)
}

var registry = map[string]*Function{}

func register(name string, f Function) {
	if registry[name] != nil {
		panic(fmt.Sprintf("two functions are registered as %q; give each its own name", name))
	}
	registry[name] = &f
}

// RegisterUser adds one of the job's Go functions, and returns the name to call it by. Call it while packages are
// initialised. bind and kernel are as for expr.RegisterUser.
func RegisterUser(name string, args int, bind func(expr.Mode, []*expr.Expr) (vector.Type, error), kernel func(*expr.Expr) expr.Kernel) string {
	name = "go:" + name // apart from the built-in functions
	expr.RegisterUser(name, bind, kernel)
	kernels(arity{args, args}, always, name)
	return name
}

// Names lists the registry in order.
func Names() []string { return slices.Sorted(maps.Keys(registry)) }

// Aliases maps the other names of functions to those in Names. It must only be read.
func Aliases() map[string]string { return aliases }

// Lookup finds a function by its name, in any case. One that isn't there may be Spark's, and so is unsupported.
func Lookup(name string) (*Function, error) {
	for _, spelling := range []string{name, strings.ToLower(name), strings.ToUpper(name)} {
		if f := registry[cmp.Or(aliases[spelling], spelling)]; f != nil {
			return f, nil
		}
	}
	return nil, ast.Unsupportedf("the function %q", name)
}

// Check refuses a number of arguments that f doesn't take. For a few functions, Spark takes odd ones that it doesn't document.
func (f *Function) Check(name string, args int) error {
	switch {
	case args >= f.takes[0] && args <= f.takes[1]:
		return nil
	case f.Kind == Window || slices.Contains([]string{"when", "hour", "minute", "second"}, strings.ToLower(name)):
		return ast.Unsupportedf("%s with %d arguments", name, args)
	case f.takes[0] == f.takes[1]:
		return fmt.Errorf("%s takes %d arguments, not %d (WRONG_NUM_ARGS.WITHOUT_SUGGESTION)", name, f.takes[0], args)
	case args < f.takes[0]:
		return fmt.Errorf("%s takes at least %d arguments, not %d (WRONG_NUM_ARGS.WITHOUT_SUGGESTION)", name, f.takes[0], args)
	}
	return fmt.Errorf("%s takes at most %d arguments, not %d (WRONG_NUM_ARGS.WITHOUT_SUGGESTION)", name, f.takes[1], args)
}

// Call types a call of any but a table function.
func (f *Function) Call(c Context, args []Value) (Value, error) {
	return f.call(&builder{Context: c}, args)
}

func (f *Function) call(b *builder, args []Value) (Value, error) {
	if n := len(b.lambdas); n < f.lambdas[0] || n > f.lambdas[1] {
		return Value{}, fmt.Errorf("the function can't take %d lambdas", n)
	}
	result := f.build(b, exprsOf(args))
	if b.err != nil {
		return Value{}, b.err
	}
	nullable := !b.neverNull && f.nulls(b.asCoerced(args)) || failsToNull(result)
	if result.Op == expr.OpLiteral {
		nullable = nullable || result.Value.IsNull(0) || b.last != nil && failsToNull(b.last)
	}
	return Value{f.withInside(result.AsComputed(), b.asCoerced(args)), nullable}, nil
}

// Generate types a call of a table function.
func (f *Function) Generate(c Context, args []Value) ([]Generated, error) {
	b := &builder{Context: c}
	columns := f.generate(b, exprsOf(args))
	return columns, b.err
}

func exprsOf(values []Value) []*expr.Expr {
	exprs := make([]*expr.Expr, len(values))
	for i, v := range values {
		exprs[i] = v.Expr
	}
	return exprs
}
