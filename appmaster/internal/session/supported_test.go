package session_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/test/docs"
	"github.com/bobbin/bobbin/test/must"
)

func TestReference(t *testing.T) {
	docs.Generated(t, "supported.md", "./appmaster/internal/session", `# What the native engine supports

For [PySpark and SQL](pyspark.md). Anything else is refused before it runs, or with `+"`--engine auto`"+` is handed over to Apache Spark.
[Files](files.md#with-sparks-options) has the formats and their options, [types](types.md) the types and date patterns, and
[PySpark and SQL](pyspark.md#dataframes) the methods of a DataFrame. A test runs each example here.
`+statementTables(t)+functionLists()+settingLists())
}

// statementTables checks that each example works, or is refused, as its heading says.
func statementTables(t *testing.T) string {
	s, dir := newApplication(t).NewSession(session.SparkDefaults()), t.TempDir()
	must.Get(run(t, s, "CREATE TEMPORARY VIEW t (k, n) AS VALUES ('a', 1), ('b', 2)"))
	var (
		page    strings.Builder
		refused bool
	)
	for _, line := range lines("testdata/supported.tsv") {
		if heading, ok := strings.CutPrefix(line, "# "); ok {
			refused = heading == "Refused"
			fmt.Fprintf(&page, "\n## %s\n\n| | Example |\n|---|---|\n", heading)
		} else if what, example, ok := strings.Cut(line, "\t"); ok {
			if got := answer(t, s, strings.ReplaceAll(example, "$DIR", dir)); (got == "unsupported") != refused || strings.HasPrefix(got, "error") {
				t.Errorf("%s: %s", example, got)
			}
			fmt.Fprintf(&page, "| %s | `` %s `` |\n", what, strings.NewReplacer("$DIR", "/data", "|", `\|`).Replace(example))
		}
	}
	return page.String()
}

// callable leaves out operators, and what only stands for a piece of syntax or for Go's patterns.
var callable = regexp.MustCompile(`^[a-z]\w*$`)

var syntax = []string{"drop_fields", "get_item", "with_field", "likeall", "likeany", "notlikeall", "notlikeany"}

func functionLists() string {
	kinds := map[function.Kind][]string{function.Scalar: {"input_file_name"}} // That one is a column of the files.
	for _, spelled := range slices.AppendSeq(function.Names(), maps.Keys(function.Aliases())) {
		if name := strings.ToLower(spelled); callable.MatchString(name) && !slices.Contains(syntax, name) {
			kind := must.Get(function.Lookup(spelled)).Kind
			kinds[kind] = append(kinds[kind], name)
		}
	}
	page := "\n## Functions\n\nThese are SQL's names. Most of `pyspark.sql.functions` have the same.\n"
	for kind, heading := range []string{function.Scalar: "Of one row", function.Aggregate: "Aggregates", function.Window: "Windows", function.Table: "Generators"} {
		names := slices.Compact(slices.Sorted(slices.Values(kinds[function.Kind(kind)])))
		page += fmt.Sprintf("\n### %s (%d)\n\n%s\n", heading, len(names), listed(names))
	}
	return page
}

func settingLists() string {
	var fixed []string
	for name, value := range session.OnlyDefault {
		fixed = append(fixed, name+"="+value)
	}
	slices.Sort(fixed)
	return `
## Settings

These names follow ` + "`spark.sql.`" + `. Those that only tune Spark, such as ` + "`codegen.*` and `cbo.*`" + `, are accepted too, and
[settings](settings.md) has the ones that tune bobbin. Any other that Spark has under that prefix is refused, as is one that loads
Java code. With ` + "`legacy.allowNegativeScaleOfDecimal`" + `, so is a decimal that would have such a scale.

### With any value

` + listed(slices.Sorted(maps.Keys(session.AnyValue))) + "\n\n### Only with Spark's default\n\n" + listed(fixed) + "\n"
}

func listed(names []string) string {
	var rows []string
	for row := range slices.Chunk(names, 6) {
		rows = append(rows, "`"+strings.Join(row, "`, `")+"`")
	}
	return strings.Join(rows, ",\n")
}
