package plan

import (
	"bytes"
	"encoding/gob"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/task"
)

// opPython calls a Python function. To the passes it is like one of a job's Go functions, but no kernel computes it:
// package physical hands it to a worker, for every row, whatever condition it stands under. So does Spark.
//
// Its first argument is the function's name, for people. Value holds a PythonCallee, and ID a hash of that.
const opPython = "pythonUDF"

// InPython is the Func of a Window's call whose Arg calls Python on columns.
const InPython operator.Func = "python"

func init() {
	err := task.Fatal(ast.Unsupportedf("a Python function in place of a constant"))
	expr.RegisterUser(opPython, func(expr.Mode, []*expr.Expr) (vector.Type, error) { return vector.Null, err },
		func(*expr.Expr) expr.Kernel { return func(*vector.Vector, []*vector.Vector) error { return err } })
}

// PythonCallee is a function, and the names by which a call passes its last arguments.
type PythonCallee struct {
	ast.PythonFunction
	Keywords []string
}

// Call applies the function.
func (c PythonCallee) Call(args ...*expr.Expr) *expr.Expr {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(c); err != nil {
		panic(err) // It is plain data.
	}
	return &expr.Expr{
		Op: opPython, Type: c.Result, Args: slices.Concat([]*expr.Expr{expr.Text(c.Name)}, args),
		Value: &vector.Vector{Type: vector.Binary, Bytes: encoded.Bytes()}, ID: expr.ID(xxh3.Hash(encoded.Bytes())),
	}
}

// PythonCall takes apart what Call has made.
func PythonCall(e *expr.Expr) (c PythonCallee, args []*expr.Expr) {
	if err := gob.NewDecoder(bytes.NewReader(e.Value.Bytes)).Decode(&c); err != nil {
		panic(err)
	}
	return c, e.Args[1:]
}

// IsPython reports whether e calls a Python function.
func IsPython(e *expr.Expr) bool { return e.Op == opPython }

// UsesPython reports whether some part of e does.
func UsesPython(e *expr.Expr) bool { return e.Any(IsPython) }

// IsolatePython rewrites a node that calls Python functions, so that only Computes do, and Windows of one call.
func IsolatePython(n *Node) (*Node, error) {
	switch op := n.Op.(type) {
	case Filter:
		if n.any(UsesPython) {
			return filterInPython(n.Inputs[0], op.Conditions), nil
		}
	case Window:
		if len(op.Calls) > 1 && n.any(UsesPython) {
			split := n.Inputs[0]
			for i := range op.Calls {
				split = New(Window{op.Partition, op.Order, op.Calls[i : i+1]}, n.Made[i:i+1], split)
			}
			return split, nil
		}
	case Join:
		if n.any(UsesPython) {
			return joinInPython(op, slices.Clone(n.Inputs))
		}
	}
	return n, nil
}

// filterInPython tests the engine's own conditions first, as Spark does. Scripts rely on them as guards.
func filterInPython(n *Node, conditions []*expr.Expr) *Node {
	n = filtered(n, slices.DeleteFunc(slices.Clone(conditions), UsesPython))
	for _, condition := range conditions {
		if UsesPython(condition) {
			passes := ColumnsFor(condition)
			n = New(Filter{passes}, nil, New(Compute{[]*expr.Expr{condition}}, passes, n))
		}
	}
	return n
}

var errPythonInJoin = errors.New("only an inner join's condition may give a Python function columns of both sides; " +
	"join first, and then filter (UNSUPPORTED_FEATURE.PYTHON_UDF_IN_ON_CLAUSE)")

// keysNotNull returns the tests that Spark infers from a join's keys. Functions that can't take None rely on them.
func (op *Join) keysNotNull(side int) (tests []*expr.Expr) {
	for _, key := range op.Keys[side] {
		for key.Op == expr.OpCast {
			key = key.Args[0]
		}
		if key.IsColumn() && !op.NullSafe && op.Type.Keeps(side) != operator.KeepUnmatched {
			tests = append(tests, &expr.Expr{Op: expr.OpNotNull, Type: vector.Bool, Args: []*expr.Expr{key}})
		}
	}
	return tests
}

func joinInPython(op Join, inputs []*Node) (*Node, error) {
	var (
		pushed [2][]*expr.Expr
		above  []*expr.Expr
	)
	op.Conditions = slices.DeleteFunc(slices.Clone(op.Conditions), func(condition *expr.Expr) bool {
		return UsesPython(condition) && op.pushOwn(condition, inputs, &pushed)
	})
	for side := range inputs {
		inputs[side] = filtered(inputs[side], slices.Concat(op.keysNotNull(side), pushed[side]))
	}
	op = replaceParts(op, func(part *expr.Expr) *expr.Expr {
		if !IsPython(part) {
			return nil
		}
		for side, input := range inputs {
			if part.Within(input.Columns) && !part.Within(nil) {
				made := ColumnsFor(part)
				inputs[side] = New(Compute{[]*expr.Expr{part}}, made, input)
				return made[0]
			}
		}
		return nil
	}).(Join)
	// What is left in a key has no columns, and belongs to that key's side.
	for side := range inputs {
		if slices.ContainsFunc(op.Keys[side], UsesPython) {
			keys := ColumnsFor(op.Keys[side]...)
			inputs[side], op.Keys[side] = New(Compute{op.Keys[side]}, keys, inputs[side]), keys
		}
	}
	op.Conditions = slices.DeleteFunc(op.Conditions, func(condition *expr.Expr) bool {
		if UsesPython(condition) {
			above = append(above, condition)
		}
		return UsesPython(condition)
	})
	if len(above) > 0 && op.Type != Inner {
		return nil, errPythonInJoin
	}
	return filterInPython(New(op, nil, inputs...), above), nil
}
