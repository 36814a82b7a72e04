package expr

import "github.com/bobbin/bobbin/appmaster/engine/vector"

const opLet = "let"

func init() {
	register(opLet, function{total: true, lazy: func(call *Expr, args []evaluator) evaluator {
		body, values := new(compiler).compile(call.Body), vector.Batch{Columns: make([]*vector.Vector, len(args))}
		return func(b *vector.Batch, rows []int32) (_ *vector.Vector, err error) {
			for i, arg := range args {
				if values.Columns[i], err = arg(b, rows); err != nil {
					return nil, err
				}
			}
			values.Len = count(b, rows)
			return body(&values, nil)
		}
	}})
}

// Let is what body makes of args, with each computed once however often body uses it. body may use no other column.
func Let(args []*Expr, body func(args []*Expr) *Expr) *Expr {
	params := make([]*Expr, len(args))
	for i, arg := range args {
		if params[i] = arg; arg.Op != OpLiteral {
			params[i] = Column(ID(i), "$"+string(rune('1'+i)), arg.Type)
		}
	}
	result := body(params)
	return &Expr{Op: opLet, Type: result.Type, Args: args, Body: result}
}
