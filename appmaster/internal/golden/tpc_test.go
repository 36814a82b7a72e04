package golden

import (
	"io/fs"
	"testing"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/test/must"
)

type anyTable struct{}

func (anyTable) Table(sql.Name) (*ast.Relation, error)    { return ast.New(ast.Range{}), nil }
func (anyTable) Function(sql.Name, []*ast.Expr) *ast.Expr { return nil }

func TestBenchmarksParse(t *testing.T) {
	jar := openJar(t)
	for _, folder := range []string{"tpch", "tpcds", "tpcds-v2.7.0", "tpcds-modifiedQueries", "ssb"} {
		paths := must.Get(fs.Glob(jar, folder+"/*.sql"))
		for _, path := range paths {
			if _, err := (sql.Parser{Catalog: anyTable{}}).Statement(string(must.Get(fs.ReadFile(jar, path)))); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		if t.Logf("%s: %d queries", folder, len(paths)); len(paths) == 0 {
			t.Fail()
		}
	}
}
