package translate

import (
	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

var errPython = abort{ast.Unsupportedf("a Python function")}

func (r *Request) userFunction(m *spark.UserFunction) *ast.Expr { panic(errPython) }

func (r *Request) registerFunction(m *spark.UserFunction) { panic(errPython) }

func (r *Request) mapPartitions(m *spark.MapPartitions) *ast.Relation { panic(errPython) }

func (r *Request) groupMap(m *spark.GroupMap) *ast.Relation { panic(errPython) }

func (r *Request) coGroupMap(m *spark.CoGroupMap) *ast.Relation { panic(errPython) }
