package analyzer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

func callPython(s *scope, op ast.PythonCall, e *ast.Expr) (v function.Value, err error) {
	if len(s.params) > 0 {
		return v, fmt.Errorf("a lambda can't call the Python function %s (UNSUPPORTED_FEATURE.LAMBDA_FUNCTION_WITH_PYTHON_UDF)", op.Function.Name)
	}
	callee, args, err := pythonArguments(op.Function, e.Args)
	if err != nil {
		return v, err
	}
	w := s.window
	if callee.Kind.IsAggregate() {
		if w == nil {
			return s.aggregateInPython(callee, args)
		}
		s.window, w.used = nil, true
		defer func() { s.window = w }()
	}
	values := make([]*expr.Expr, len(args))
	for i, arg := range args {
		if v, err = s.bind(arg); err != nil {
			return v, err
		}
		values[i] = v.Expr
	}
	if v = (function.Value{Nullable: true}); callee.Kind.IsAggregate() {
		v.Expr, err = w.callPython(callee, values)
	} else {
		v.Expr = callee.Call(values...)
	}
	return v, cmp.Or(err, checkPythonTypes(callee.Result, expr.Types(values)...))
}

// pythonArguments takes the keywords off a call's arguments.
func pythonArguments(f ast.PythonFunction, written []*ast.Expr) (callee plan.PythonCallee, args []*ast.Expr, _ error) {
	callee.PythonFunction = f
	for _, arg := range written {
		keyword, named := arg.Op.(ast.Keyword)
		switch {
		case named && f.Kind.IsIterator():
			return callee, nil, fmt.Errorf("%s takes an iterator, so its arguments can't be named (NAMED_PARAMETERS_NOT_SUPPORTED)", f.Name)
		case named && slices.Contains(callee.Keywords, keyword.Name):
			return callee, nil, fmt.Errorf("%s is given %s twice (DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT.DOUBLE_NAMED_ARGUMENT_REFERENCE)", f.Name, keyword.Name)
		case named:
			callee.Keywords, arg = append(callee.Keywords, keyword.Name), arg.Args[0]
		case len(callee.Keywords) > 0:
			return callee, nil, fmt.Errorf("the named arguments of %s must come last (UNEXPECTED_POSITIONAL_ARGUMENT)", f.Name)
		}
		args = append(args, arg)
	}
	if len(args) == 0 && f.Kind != ast.PlainUDF && f.Kind != ast.ArrowOptimizedUDF {
		return callee, nil, ast.Unsupportedf("a call of the vectorised function %s without arguments", f.Name)
	}
	return callee, args, nil
}

func checkPythonTypes(result vector.Type, args ...vector.Type) error {
	for _, t := range append(args, result) {
		if t.Has(vector.KindYearMonth) || t.Has(vector.KindCalendar) { // which PySpark has no class for
			return ast.Unsupportedf("a Python function that takes or returns %v", t)
		}
	}
	return nil
}

// aggregateInPython collects the arguments of each group in a list of structs, and calls Python on that.
func (s *scope) aggregateInPython(callee plan.PythonCallee, args []*ast.Expr) (function.Value, error) {
	var fields []*ast.Expr
	for i, arg := range args {
		fields = append(fields, ast.Text(fmt.Sprint("_", i)), arg)
	}
	rows, err := s.bind(ast.NewCall("collect_list", ast.NewCall("named_struct", fields...)))
	if err != nil {
		return rows, err
	}
	v := function.Value{Expr: callee.Call(rows.Expr), Nullable: true}
	return v, cmp.Or(s.checkPythonGroups(rows.Expr), checkPythonTypes(callee.Result, rows.Type))
}

func (s *scope) checkPythonGroups(rows *expr.Expr) error {
	var results []*ast.Expr
	switch op := s.at.Op.(type) {
	case ast.Pivot:
		return errors.New("a pivot can't use an aggregate function of Python's (UNSUPPORTED_FEATURE.PANDAS_UDAF_IN_PIVOT)")
	case ast.Aggregate:
		results = op.Results
	case ast.Project:
		results = op.Columns
	}
	for _, e := range aggregatesIn(results, false) {
		if _, inPython := e.Op.(ast.PythonCall); !inPython {
			return fmt.Errorf("an aggregate function of Python's can't be used beside %v (INVALID_PANDAS_UDF_PLACEMENT)", e)
		}
	}
	if s.groups != nil && len(s.groups.keys) == 0 { // Spark gives no row for no rows
		size, err := s.mode().Call("size", rows)
		if err != nil {
			return err
		}
		s.add(plan.Filter{Conditions: []*expr.Expr{typed(expr.OpGreater, vector.Bool, size, expr.Int(size.Type, 0))}})
	}
	return nil
}

// callPython has a worker see each partition once. Before its own arguments, the call gets the numbers of the first and
// the last row of each row's frame, or voids if that is the whole partition.
func (w *window) callPython(callee plan.PythonCallee, args []*expr.Expr) (*expr.Expr, error) {
	frame, err := w.aggregateFrame()
	if err != nil {
		return nil, err
	}
	op, first, last := w.op, expr.Null(vector.Null), expr.Null(vector.Null)
	if frame.From != -ast.Unbounded || frame.To != ast.Unbounded && (w.frame != nil || len(op.Order) > 0) {
		// Basic fails only for the frame, which has been checked.
		number, _ := w.Basic(operator.RowNumber, expr.Int(vector.Int32, 1), &frame)
		first, _ = w.Basic(operator.Min, number, &frame)
		last, _ = w.Basic(operator.Max, number, &frame)
		op.Order = []plan.Order{{Column: number}}
	}
	args = slices.Concat([]*expr.Expr{first, last}, args)
	for i, arg := range args {
		args[i] = w.scope.column(arg, "")
	}
	callee.Kind = callee.Kind.OverWindow()
	op.Calls = []plan.Call{{Func: plan.InPython, Arg: callee.Call(args...)}}
	result := plan.NewColumn(callee.Name, callee.Result)
	w.scope.add(op, result)
	return result, nil
}

func mapInPython(s *scope, op ast.PythonMap) (relation, error) {
	f := op.Function
	job := &operator.PythonJob{Results: f.Result.Children()}
	job.Add(operator.PythonCall{Function: f, Wanted: true})
	var (
		nodes []*plan.Node
		keys  = make([][]*expr.Expr, len(s.inputs))
	)
	for i, input := range s.inputs {
		own := s.viewing(*input)
		if !f.Kind.IsMap() {
			var err error
			if keys[i], err = own.bindColumns(op.Keys[i]); err != nil {
				return relation{}, err
			}
		}
		nodes = append(nodes, own.finish().node)
	}
	if a, b := expr.Types(keys[0]), expr.Types(keys[len(keys)-1]); !slices.EqualFunc(a, b, vector.Type.Equal) {
		return relation{}, ast.Unsupportedf("a cogroup by keys of the types %v and %v", a, b)
	}
	columns := layOut(job, s.inputs, keys)
	input, args := nodes[0], columns[0]
	if len(nodes) == 2 {
		input = mixed(nodes, columns)
		args, job.Inputs = input.Columns, append(job.Inputs, vector.Field{Name: "second", Type: vector.Bool})
	}
	if !f.Kind.IsMap() {
		job.GroupBy(operator.Positions(0, len(keys[0])))
	}
	r := made(plan.Apply{Name: f.Name, Args: args, Python: job}, f.Result.Fields(), input)
	for i, notNull := range f.NotNull {
		r.fields[i].nullable = !notNull
	}
	return r, cmp.Or(checkComparable(keys[0]), checkPythonTypes(f.Result, expr.Types(args)...))
}

// layOut sets a job's Inputs and Tables, and returns each side's column for each of Inputs, or nil if it has none. The
// keys come first. To keep rows narrow, a key is sent once, and a cogroup's sides share inputs of the same type.
func layOut(job *operator.PythonJob, sides []*relation, keys [][]*expr.Expr) (columns [][]*expr.Expr) {
	for _, key := range keys[0] {
		job.Inputs = append(job.Inputs, vector.Field{Type: key.Type})
	}
	for i, side := range sides {
		own, table := vector.Extended(slices.Clone(keys[i]), len(job.Inputs)), operator.PythonTable{Names: namesOf(side.fields)}
		for _, f := range side.fields {
			at := expr.Position(keys[i], f.column.ID)
			for free := 0; at < 0 && free < len(own); free++ {
				if own[free] == nil && job.Inputs[free].Type.Equal(f.column.Type) {
					at = free
				}
			}
			if at < 0 {
				at, own, job.Inputs = len(own), append(own, nil), append(job.Inputs, vector.Field{Name: f.name, Type: f.column.Type})
			}
			own[at], table.Columns = f.column, append(table.Columns, at)
		}
		columns, job.Tables = append(columns, own), append(job.Tables, table)
	}
	columns[0] = vector.Extended(columns[0], len(job.Inputs))
	return columns
}

// mixed is the rows of a cogroup's two sides, with a last column that tells the second's.
func mixed(sides []*plan.Node, columns [][]*expr.Expr) *plan.Node {
	var (
		union  plan.Union
		inputs []*plan.Node
	)
	for i, side := range sides {
		values := append(slices.Clone(columns[i]), expr.Int(vector.Bool, int64(i)))
		for at, column := range columns[i] {
			if column == nil {
				values[at] = expr.Null(columns[1-i][at].Type)
			}
		}
		made := plan.ColumnsFor(values...)
		union.Columns, inputs = append(union.Columns, made), append(inputs, plan.New(plan.Compute{Exprs: values}, made, side))
	}
	return plan.New(union, plan.ColumnsFor(union.Columns[0]...), inputs...)
}
