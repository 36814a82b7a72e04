package golden

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/test/must"
)

// testTables makes the tables that Spark's suite has before any file runs.
type testTables struct {
	jar fs.FS
	dir string
}

const wisconsin = "unique1 int, unique2 int, two int, four int, ten int, twenty int, hundred int, thousand int, twothousand int, " +
	"fivethous int, tenthous int, odd int, even int, stringu1 string, stringu2 string, string4 string"

// A table has the rows of a query, or of a file in the jar.
var tableSources = map[string]struct{ query, file, columns string }{
	"testdata":  {query: "SELECT CAST(id AS int) AS key, CAST(id AS string) AS value FROM range(1, 101, 1, 1)"},
	"arraydata": {query: "VALUES (array(1, 2, 3), array(array(1, 2, 3))), (array(2, 3, 4), array(array(2, 3, 4))) AS t(arraycol, nestedarraycol)"},
	"mapdata": {query: "VALUES map(1, 'a1', 2, 'b1', 3, 'c1', 4, 'd1', 5, 'e1'), map(1, 'a2', 2, 'b2', 3, 'c2', 4, 'd2'), " +
		"map(1, 'a3', 2, 'b3', 3, 'c3'), map(1, 'a4', 2, 'b4'), map(1, 'a5') AS t(mapcol)"},
	"aggtest": {file: "agg.data", columns: "a int, b float"},
	"onek":    {file: "onek.data", columns: wisconsin},
	"tenk1":   {file: "tenk.data", columns: wisconsin},
}

// statements make a table in a new catalog. Its files are written only the first time.
func (t testTables) statements(name string) []string {
	source, path := tableSources[name], filepath.Join(t.dir, name)
	create := fmt.Sprintf("CREATE TABLE %s USING parquet LOCATION '%s'", name, path)
	if _, err := os.Stat(path); err == nil {
		return []string{create}
	} else if source.query != "" {
		return []string{create + " AS " + source.query}
	}
	if err := os.WriteFile(path+".tsv", must.Get(fs.ReadFile(t.jar, "test-data/postgresql/"+source.file)), 0o600); err != nil {
		panic(err)
	}
	return []string{
		fmt.Sprintf(`CREATE TEMPORARY VIEW tsv (%s) USING csv OPTIONS (path '%s.tsv', delimiter '\t')`, source.columns, path),
		create + " AS TABLE tsv",
		"DROP VIEW tsv",
	}
}
