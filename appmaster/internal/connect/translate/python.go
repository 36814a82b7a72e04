package translate

import (
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/connect/datatype"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	_ "github.com/bobbin/bobbin/appmaster/internal/engine/python" // Executors are the same program as the server.
	"github.com/bobbin/bobbin/proto/spark"
)

// maxPythonBytes bounds a function's pickle and its session's artifacts, which travel with each stage that calls it.
const maxPythonBytes = 256 << 20

// pythonFunction reads a function, which must be of a kind that fits.
func pythonFunction(m *spark.UserFunction, fits func(ast.PythonKind) bool) ast.PythonFunction {
	p := m.GetPython()
	refuseIf(p == nil, "the function %s, which is written in Scala or Java,", m.GetName())
	kind := ast.PythonKind(p.EvalType)
	refuseIf(!fits(kind), "the Python function %s, of the kind that PySpark numbers %d,", m.Name, kind)
	refuseIf(m.Distinct, "DISTINCT with the function %s", m.Name)
	refuseIf(len(p.Includes) > 0, "a Python function with its own list of modules")
	result := must(datatype.Of(p.OutputType))
	f := ast.PythonFunction{Name: m.Name, Kind: kind, Pickle: p.Command, Version: p.PythonVersion, Result: result.Type, Nondeterministic: !m.Deterministic}
	if !makesValues(kind) {
		require(f.Result.Kind == vector.KindStruct, "the schema of what %s returns must be a struct, not %v", f.Name, f.Result)
		f.NotNull = result.NotNull()
	}
	return f
}

func makesValues(kind ast.PythonKind) bool {
	return kind.IsScalar() || kind.IsIterator() || kind.IsAggregate()
}

// withArtifacts gives f the files that the session has now.
func (s *Session) withArtifacts(f ast.PythonFunction) (ast.PythonFunction, error) {
	size := len(f.Pickle)
	for _, a := range s.Artifacts() {
		f.Artifacts, size = append(f.Artifacts, ast.Artifact{Name: a.Name, Content: a.Data}), size+len(a.Data)
	}
	if size > maxPythonBytes {
		return f, ast.Unsupportedf("a Python function of more than %d MiB, with the session's artifacts,", maxPythonBytes>>20).
			Instead("send large files with --files or --archives")
	}
	return f, nil
}

func (r *Request) inlineFunction(m *spark.UserFunction, fits func(ast.PythonKind) bool) ast.PythonFunction {
	f := must(r.session.withArtifacts(pythonFunction(m, fits)))
	count := len(f.Artifacts)
	r.dependOn(func(r *Request) bool { return len(r.session.Artifacts()) == count })
	return f
}

func (r *Request) userFunction(m *spark.UserFunction) *ast.Expr {
	return ast.NewExpr(ast.PythonCall{Function: r.inlineFunction(m, makesValues)}, r.exprs(m.Arguments)...)
}

func (r *Request) registerFunction(m *spark.UserFunction) {
	s, registered := r.session, pythonFunction(m, makesValues)
	s.Register(m.Name, func(args []*ast.Expr) *ast.Expr {
		f, err := s.withArtifacts(registered)
		if err != nil {
			return ast.NewExpr(ast.Invalid{Err: err})
		}
		return ast.NewExpr(ast.PythonCall{Function: f}, args...)
	})
}

func (r *Request) mapPartitions(m *spark.MapPartitions) *ast.Relation {
	refuseIf(m.GetBarrier(), "a Python function in barrier mode")
	return r.apply(ast.PythonMap{Function: r.inlineFunction(m.Function, ast.PythonKind.IsMap)}, m.Input)
}

func (r *Request) groupMap(m *spark.GroupMap) *ast.Relation {
	f := r.inlineFunction(m.Function, ast.PythonKind.IsGroupMap)
	return r.apply(ast.PythonMap{Function: f, Keys: [][]*ast.Expr{r.exprs(m.Keys)}}, m.Input)
}

func (r *Request) coGroupMap(m *spark.CoGroupMap) *ast.Relation {
	f := r.inlineFunction(m.Function, ast.PythonKind.IsCogroupMap)
	require(len(m.LeftKeys) == len(m.RightKeys), "the sides of a cogroup have %d and %d keys; give them the same number", len(m.LeftKeys), len(m.RightKeys))
	return r.apply(ast.PythonMap{Function: f, Keys: [][]*ast.Expr{r.exprs(m.LeftKeys), r.exprs(m.RightKeys)}}, m.Left, m.Right)
}
