package expr

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// A preparer makes the kernel of a call for one value of a string argument, such as a pattern.
type preparer func(call *Expr, pattern string) (Kernel, error)

// registerPreparedIn is registerFormatted for a kernel that depends on just the mode and the constant.
func registerPreparedIn(name string, f function, position int, prepare func(m Mode, constant string) (Kernel, error)) {
	registerFormatted(name, f, position, func(call *Expr, constant string) (Kernel, error) { return prepare(call.Mode, constant) })
}

// registerFormatted declares a function whose argument at a position must be a constant string. prepare also runs when the
// call is made, so that a wrong pattern is an error then.
func registerFormatted(name string, f function, position int, prepare preparer) {
	bind := f.bind
	f.bind = func(m Mode, args []*Expr) (vector.Type, error) {
		t, err := bind(m, args)
		if err == nil && args[position].Op != OpLiteral {
			err = ast.Unsupportedf("a pattern that isn't a constant")
		}
		return t, err
	}
	register(name, prepared(f, position, prepare))
}

// registerPatterned declares a function whose pattern may differ from row to row. It can fail only then.
func registerPatterned(name string, f function, position int, prepare preparer) {
	others := f.totalIf
	f.totalIf = func(call *Expr) bool { return call.Args[position].Op == OpLiteral && (others == nil || others(call)) }
	register(name, prepared(f, position, prepare))
}

func prepared(f function, position int, prepare preparer) function {
	bind := f.bind
	f.bind = func(m Mode, args []*Expr) (vector.Type, error) {
		t, err := bind(m, args)
		if err == nil && args[position].IsConstant() {
			_, err = prepare(&Expr{Type: t, Args: args, Mode: m}, args[position].Value.StringAt(0))
		}
		return t, err
	}
	f.kernel = func(call *Expr) Kernel {
		if !call.Args[position].IsConstant() {
			return byRuns(call, position, prepare)
		}
		kernel, _ := prepare(call, call.Args[position].Value.StringAt(0))
		return kernel
	}
	return f
}

// byRuns gives each run of rows that have one pattern to that pattern's kernel.
func byRuns(call *Expr, position int, prepare preparer) Kernel {
	const mostKept = 256
	kernels, run, all := map[string]Kernel{}, vector.New(call.Type), vector.New(call.Type)
	parts := vector.NewBatch(Types(call.Args)).Columns
	var rows []int32
	return func(out *vector.Vector, args []*vector.Vector) (err error) {
		all.Reset()
		patterns := args[position]
		addNulls(out, patterns)
		for from, to := 0, 1; from < out.Len(); from, to = to, to+1 {
			if out.IsNull(from) {
				all.AppendNull()
				continue
			}
			pattern := patterns.StringAt(from)
			for to < out.Len() && !out.IsNull(to) && patterns.StringAt(to) == pattern {
				to++
			}
			if kernels[pattern] == nil {
				if pattern = strings.Clone(pattern); len(kernels) == mostKept {
					clear(kernels)
				}
				kernel, err := prepare(call, pattern)
				if err != nil {
					return err
				}
				kernels[pattern] = kernel
			}
			rows = vector.Sequence(rows, from, to)
			for k, arg := range args {
				parts[k].Take(arg, rows)
			}
			run.Resize(to - from)
			if err := kernels[pattern](run, parts); err != nil {
				return err
			}
			all.Append(run, nil)
		}
		out.Reset()
		out.Append(all, nil)
		return nil
	}
}
