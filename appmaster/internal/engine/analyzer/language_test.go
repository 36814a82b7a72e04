package analyzer_test

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/frame"
)

// language evaluates the scripts' queries: assignments, and then an expression. They are calls of package frame, written
// in what Go and Python have in common, so testdata/spark.py runs the very same text.
type language map[string]any

// same is a Go function, and so volatile, that fails for a negative number.
var same = frame.Func1("Same", func(x *int64) (*int64, error) {
	if x != nil && *x < 0 {
		return nil, fmt.Errorf("%d is negative", *x)
	}
	return x, nil
})

func newLanguage(ctx context.Context, s *frame.Session) language {
	return language{
		"s": s, "ctx": ctx, "W": frame.Window{}, "true": true, "false": false, "nil": nil, "Same": same,
		"Table": func(schema string, rows ...string) *frame.DataFrame { return table(s, schema, rows) },
		"Names": func(names ...string) []string { return names },
		"Set":   func(keys ...any) []any { return keys },
		"Sets":  func(sets ...[]any) [][]any { return sets },

		"Inner": frame.Inner, "Left": frame.Left, "Right": frame.Right, "Full": frame.Full, "Semi": frame.Semi, "Anti": frame.Anti,
		"Col": frame.Col, "Outer": frame.Col, "Lit": frame.Lit, "Date": frame.Date, "Timestamp": frame.Timestamp, "Dec": frame.Dec, "Desc": frame.Desc,
		"When": frame.When, "Coalesce": frame.Coalesce, "NullIf": frame.NullIf, "Greatest": frame.Greatest, "Broadcast": frame.Broadcast,
		"Abs": frame.Abs, "Round": frame.Round, "Floor": frame.Floor, "Upper": frame.Upper, "Length": frame.Length, "Concat": frame.Concat,
		"Array": frame.Array, "SortArray": frame.SortArray, "Size": frame.Size, "Split": frame.Split,
		"Explode": frame.Explode, "ExplodeOuter": frame.ExplodeOuter, "PosExplode": frame.PosExplode,
		"Rand": frame.Rand, "Randn": frame.Randn, "SparkPartitionID": frame.SparkPartitionID, "MonotonicallyIncreasingID": frame.MonotonicallyIncreasingID,
		"Count": frame.Count, "CountIf": frame.CountIf, "CountDistinct": frame.CountDistinct, "Sum": frame.Sum, "SumDistinct": frame.SumDistinct,
		"Avg": frame.Avg, "Min": frame.Min, "Max": frame.Max, "First": frame.First, "Median": frame.Median, "Stddev": frame.Stddev,
		"CollectList": frame.CollectList, "CollectSet": frame.CollectSet, "Grouping": frame.Grouping, "GroupingID": frame.GroupingID,
		"Struct": frame.Struct, "CreateMap": frame.CreateMap, "Inline": frame.Inline, "PosExplodeOuter": frame.PosExplodeOuter,
		"AddToEach": func(list, n any) frame.Column {
			return frame.Transform(list, func(x frame.Column) frame.Column { return x.Add(frame.Coalesce(n)) })
		},
		"RowNumber": frame.RowNumber, "Rank": frame.Rank, "Lag": frame.Lag, "Ntile": frame.Ntile,
	}
}

// table makes a frame of a schema such as "k bigint, v string" and rows such as "1 a", in which - is null.
func table(s *frame.Session, schema string, rows []string) *frame.DataFrame {
	types := map[string]any{"bigint": new(int64), "int": new(int32), "double": new(float64), "string": new(string)}
	var fields []reflect.StructField
	for i, column := range strings.Split(schema, ", ") {
		name, t, _ := strings.Cut(column, " ")
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", i), Type: reflect.TypeOf(types[t]), Tag: reflect.StructTag(`bobbin:"` + name + `"`)})
	}
	slice := reflect.MakeSlice(reflect.SliceOf(reflect.StructOf(fields)), len(rows), len(rows))
	for i, row := range rows {
		for j, cell := range strings.Fields(row) {
			if value := reflect.New(fields[j].Type.Elem()); cell != "-" {
				must(fmt.Sscan(cell, value.Interface()))
				slice.Index(i).Field(j).Set(value)
			}
		}
	}
	return s.FromSlice(slice.Interface(), 2)
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// run returns the last statement's value.
func (l language) run(text string) (last any) {
	for _, statement := range must(parser.ParseExpr("func() {\n" + text + "\n}")).(*ast.FuncLit).Body.List {
		if assign, ok := statement.(*ast.AssignStmt); ok {
			l[assign.Lhs[0].(*ast.Ident).Name] = l.eval(assign.Rhs[0])
		} else {
			last = l.eval(statement.(*ast.ExprStmt).X)
		}
	}
	return last
}

func (l language) eval(e ast.Expr) any {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return l.eval(e.X)
	case *ast.Ident:
		if x, ok := l[e.Name]; ok {
			return x
		}
	case *ast.UnaryExpr:
		return -l.eval(e.X).(int)
	case *ast.BasicLit:
		switch e.Kind {
		case token.INT:
			return must(strconv.Atoi(e.Value))
		case token.FLOAT:
			return must(strconv.ParseFloat(e.Value, 64))
		}
		return must(strconv.Unquote(e.Value))
	case *ast.SelectorExpr:
		if method := reflect.ValueOf(l.eval(e.X)).MethodByName(e.Sel.Name); method.IsValid() {
			return method.Interface()
		}
		panic("there is no method " + e.Sel.Name)
	case *ast.CallExpr:
		return l.call(reflect.ValueOf(l.eval(e.Fun)), e.Args)
	}
	panic(fmt.Sprintf("scripts don't know %v", e))
}

func (l language) call(f reflect.Value, exprs []ast.Expr) any {
	var args []reflect.Value
	for i, e := range exprs {
		t := f.Type().In(min(i, f.Type().NumIn()-1))
		if f.Type().IsVariadic() && i >= f.Type().NumIn()-1 {
			t = t.Elem()
		}
		if x := l.eval(e); x == nil {
			args = append(args, reflect.Zero(t))
		} else {
			args = append(args, reflect.ValueOf(x).Convert(t))
		}
	}
	results := f.Call(args)
	err, _ := results[len(results)-1].Interface().(error)
	return must(results[0].Interface(), err)
}
