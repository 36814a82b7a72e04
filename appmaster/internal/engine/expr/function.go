package expr

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// A Kernel computes a function for a batch. It gets its arguments as vectors of equal length (at least 1), constants
// too, and must not change them. out has that length already, and is null wherever an argument is: the kernel sets
// each row by index, a span even under a null, and must not fail on a row that is null. It may SetNull more rows,
// append text to out.Bytes, or Borrow an argument's.
type Kernel func(out *vector.Vector, args []*vector.Vector) error

// A binder checks a call's arguments, casts them in place to what the kernel takes, and returns the result's type.
type binder func(m Mode, args []*Expr) (vector.Type, error)

type function struct {
	bind binder
	// kernel is called once for each use in each task, so what it returns may keep buffers, and prepare for the
	// arguments of call that are constant.
	kernel func(call *Expr) Kernel
	// lazy takes the place of kernel for a function that evaluates its arguments on only some rows.
	lazy func(call *Expr, args []evaluator) evaluator

	// totalIf takes the place of total for a function that can fail only with some constants, or without them.
	totalIf func(call *Expr) bool

	total      bool // no row makes it fail
	seesNulls  bool // out starts with no nulls, whatever the arguments
	infix      bool
	user       bool
	secret     bool // messages don't show its arguments, since one is a key
	positional bool // see Expr.Positional
}

var functions = map[string]function{}

func register(name string, f function) {
	if _, taken := functions[name]; taken {
		panic(fmt.Sprintf("two functions are registered as %q; give each its own name", name))
	}
	functions[name] = f
}

// RegisterUser adds one of the job's Go functions, whose kernel sees nulls. Call it while packages are initialised.
func RegisterUser(name string, bind func(m Mode, args []*Expr) (vector.Type, error), kernel func(call *Expr) Kernel) {
	register(name, function{bind: bind, kernel: kernel, seesNulls: true, user: true})
}

// stateless is the kernel of a function that needs no preparation.
func stateless(kernel Kernel) func(*Expr) Kernel { return func(*Expr) Kernel { return kernel } }

// takes binds a function with a fixed signature.
func takes(result vector.Type, params ...vector.Type) binder {
	return func(m Mode, args []*Expr) (vector.Type, error) {
		if len(args) != len(params) {
			return result, fmt.Errorf("it takes %d arguments, not %d", len(params), len(args))
		}
		for i, param := range params {
			var err error
			if args[i], err = m.Coerce(args[i], param); err != nil {
				return result, err
			}
		}
		return result, nil
	}
}

// Call applies a function, casting its arguments as needed. A call on constants becomes a constant.
func (m Mode) Call(name string, args ...*Expr) (*Expr, error) {
	call, err := m.Typed(name, args...)
	if err != nil {
		return nil, err
	}
	return fold(call), nil
}

// Typed is Call without the folding, so that the casts of the arguments can be seen.
func (m Mode) Typed(name string, args ...*Expr) (*Expr, error) {
	f, ok := functions[name]
	if !ok {
		return nil, fmt.Errorf("there is no function %q", name)
	}
	call := &Expr{Op: name, Args: slices.Clone(args), Mode: m}
	var err error
	if call.Type, err = f.bind(m, call.Args); err == nil {
		err = call.Type.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("%v: %w", &Expr{Op: name, Args: args}, err)
	}
	return call, nil
}

// Fold completes a call that Typed made.
func (e *Expr) Fold() *Expr {
	if e.Op == OpLiteral {
		return e
	}
	return fold(e)
}

// fold evaluates a call on literals. One that fails is left to fail if a row ever reaches it.
func fold(call *Expr) *Expr {
	if slices.ContainsFunc(call.Args, func(arg *Expr) bool { return arg.Op != OpLiteral }) || call.Volatile() {
		return call
	}
	return evaluated(call)
}

// FailedCast returns a cast of a literal that couldn't be folded, and that no condition in e guards, or nil.
func (e *Expr) FailedCast() *Expr {
	if e.Op == OpCast && e.Args[0].Op == OpLiteral {
		return e
	} else if functions[e.Op].lazy != nil {
		return nil
	}
	for _, arg := range e.Args {
		if cast := arg.FailedCast(); cast != nil {
			return cast
		}
	}
	return nil
}

// evaluated is the value of an expression that uses no column, or if that fails the expression.
func evaluated(call *Expr) *Expr {
	result, err := new(compiler).compile(call)(&vector.Batch{Len: 1}, nil)
	if err != nil {
		return call
	}
	value := vector.New(call.Type)
	value.AppendRow(result, 0)
	return Literal(value).AsComputed()
}

// Connect joins boolean expressions with OpAnd or OpOr. There must be at least one.
func Connect(op string, terms []*Expr) *Expr {
	joined := terms[0]
	for _, term := range terms[1:] {
		joined = &Expr{Op: op, Type: vector.Bool, Args: []*Expr{joined, term}}
	}
	return joined
}

// Split is the reverse of Connect.
func Split(op string, e *Expr) []*Expr {
	if e.Op != op {
		return []*Expr{e}
	}
	return append(Split(op, e.Args[0]), Split(op, e.Args[1])...)
}
