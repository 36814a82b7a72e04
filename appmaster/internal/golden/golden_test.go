// Package golden runs the statements of Spark's own SQL test suite, and compares the answers with Spark's.
//
//	BOBBIN_TEST_SPARK_SQL_JAR=spark-sql_2.13-4.1.2-tests.jar go test ./appmaster/internal/golden -v -files '^(pivot|subquery/)' -details out.txt
//
// A statement passes if it has Spark's schema and rows, or fails where Spark does. Those that differ only in what Spark
// leaves open, such as the order of ties, are counted apart. A statement is refused if it is unsupported, or needs what a
// refused statement would have made. Anything else is a difference, which fails the test unless it is listed as inexact.
package golden

import (
	"archive/zip"
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/appmaster/frame"
	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/test/must"
)

const jarVariable = "BOBBIN_TEST_SPARK_SQL_JAR"

var (
	files   = flag.String("files", "", "a regular expression for the files to run, such as ^subquery/")
	details = flag.String("details", "", "a file for each difference, and for the reasons of refusals")
)

type verdict int

const (
	passed      verdict = iota
	unspecified         // passed, though it differs in what Spark leaves open
	refused
	different
)

// result is what became of a statement.
type result struct {
	statement
	verdict verdict
	got     string // the reason for a refusal, or the answer that differs
}

func openJar(t *testing.T) fs.FS {
	path := os.Getenv(jarVariable)
	if path == "" {
		t.Skipf("set %s to Maven's org.apache.spark:spark-sql_2.13:4.1.2:jar:tests", jarVariable)
	}
	jar := must.Get(zip.OpenReader(path))
	t.Cleanup(func() { _ = jar.Close() })
	return jar
}

func TestGoldenResults(t *testing.T) {
	jar := openJar(t)
	local := must.Get(driver.InProcess(frame.Program, settings.Values{"spark.executor.instances": "1", "spark.executor.cores": "2"}))
	defer func() { _ = local.Close() }()
	tables := testTables{jar: jar, dir: t.TempDir()}

	var all []result
	fmt.Printf("%-80s %7s %7s %9s\n", "file", "passed", "refused", "DIFFERENT")
	for _, name := range scriptNames(jar, regexp.MustCompile(*files)) {
		results := runScript(t, local, tables, readScript(jar, name))
		all = append(all, results...)
		n := count(results)
		fmt.Printf("%-80s %7d %7d %9d\n", name, n[passed]+n[unspecified], n[refused], n[different])
	}
	n := count(all)
	failing := count(slices.DeleteFunc(slices.Clone(all), func(r result) bool { return !r.want.failed() }))[refused]
	share := func(n int) string { return fmt.Sprintf("%d (%.1f%%)", n, 100*float64(n)/float64(len(all))) }
	fmt.Printf("%d statements: %s passed, %d of them but for what Spark leaves open; %s refused, %d of them errors in Spark; %d different\n",
		len(all), share(n[passed]+n[unspecified]), n[unspecified], share(n[refused]), failing, n[different])
	if *details != "" {
		if err := os.WriteFile(*details, []byte(report(all)), 0o600); err != nil {
			t.Error(err)
		}
	}
	for _, r := range all {
		if known := slices.Contains(inexact, r.place); known != (r.verdict == different) {
			t.Errorf("%s is known to differ: %v; Spark has\n%s\nand bobbin\n%s", r.place, known, excerpt(r.want.String(), r.got), excerpt(r.got, r.want.String()))
		}
	}
	if len(all) == 0 {
		t.Error("no file was run")
	}
}

func count(results []result) (n [different + 1]int) {
	for _, r := range results {
		n[r.verdict]++
	}
	return n
}

// report lists the differences, and then the reasons for refusing what Spark answers, the most frequent first.
func report(results []result) string {
	var text strings.Builder
	reasons := map[string][]result{}
	for _, r := range results {
		if r.verdict == different {
			fmt.Fprintf(&text, "=== %s\n%s\n--- Spark\n%s\n--- bobbin\n%s\n\n", r.place, r.text, excerpt(r.want.String(), r.got), excerpt(r.got, r.want.String()))
		} else if r.verdict == refused && !r.want.failed() {
			reasons[r.got] = append(reasons[r.got], r)
		}
	}
	text.WriteString("=== refusals of statements that Spark answers\n")
	for _, reason := range slices.SortedFunc(maps.Keys(reasons), func(a, b string) int {
		return cmp.Or(len(reasons[b])-len(reasons[a]), strings.Compare(a, b))
	}) {
		first := reasons[reason][0]
		fmt.Fprintf(&text, "%5d\t%s\t%s\t%.200s\n", len(reasons[reason]), reason, first.place, strings.Join(strings.Fields(first.text), " "))
	}
	return text.String()
}

// excerpt shortens a long answer to its schema and the lines from where it differs from the other.
func excerpt(answer, other string) string {
	const most = 12
	lines, others := strings.Split(answer, "\n"), strings.Split(other, "\n")
	same := 1
	for len(lines)-same > most && same < len(others) && lines[same] == others[same] {
		same++
	}
	if len(lines) > most {
		lines = append(lines[:1:1], append(lines[same:min(same+most, len(lines))], fmt.Sprintf("(from line %d of %d)", same, len(lines)-1))...)
	}
	return strings.Join(lines, "\n")
}
