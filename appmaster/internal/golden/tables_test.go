package golden

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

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

var (
	// In a class file, a table's name is the constant before its columns. That of the first is elsewhere.
	tableConstants = regexp.MustCompile("(?s)(?:([a-z_]+)\x08.{1,2}\x01.{1,2})?(\n +\\|`[^\x08]*)")
	chars          = regexp.MustCompile(`(VAR)?CHAR\(\d+\)`)
)

// benchmarkTables make TPC-DS's tables without rows, which the suite has for one file. Their chars are strings here.
func (t testTables) benchmarkTables() (statements []string) {
	class := must.Get(fs.ReadFile(t.jar, "org/apache/spark/sql/TPCDSSchema.class"))
	for _, match := range tableConstants.FindAllStringSubmatch(string(class), -1) {
		columns := chars.ReplaceAllString(strings.ReplaceAll(match[2], "|", ""), "STRING")
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s) USING parquet", cmp.Or(match[1], "store_sales"), columns))
	}
	return statements
}

// setUp returns the statements that make the tables which a script may use.
func (t testTables) setUp(s script) (statements []string) {
	for name := range tableSources {
		if slices.ContainsFunc(s.statements, func(s statement) bool { return mentions(s.text, name, "show") }) {
			statements = append(statements, t.statements(name)...)
		}
	}
	if s.name == "pipe-operators.sql" {
		return append(statements, t.benchmarkTables()...)
	}
	return statements
}
