// Package peers installs what benchmarks compare bobbin with, on first use, in bobbin-bench in the user's cache folder.
// It needs Python 3, a JDK and Maven. The lists beside this file have the versions.
package peers

import (
	"crypto/sha256"
	_ "embed" // For the lists.
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

var (
	//go:embed requirements.txt
	requirements []byte
	//go:embed sail.txt
	sail []byte
	//go:embed client-oldest.txt
	oldestClient []byte
	//go:embed client-newest.txt
	newestClient []byte
	//go:embed pom.xml
	pom []byte
)

// Python returns a Python that has pyspark, duckdb and pyarrow. spark-submit and tpchgen-cli are beside it.
func Python(t testing.TB) string {
	t.Helper()
	return environment(t, "requirements.txt", requirements)
}

// SailPython returns a Python that has PySpark's client and no Spark. sail and tpcgen-cli are beside it.
func SailPython(t testing.TB) string {
	t.Helper()
	return environment(t, "sail.txt", sail)
}

// Clients returns a Python for each version of PySpark's client that is tested, the oldest first.
func Clients(t testing.TB) []string {
	t.Helper()
	return []string{environment(t, "client-oldest.txt", oldestClient), Python(t), environment(t, "client-newest.txt", newestClient)}
}

func environment(t testing.TB, name string, list []byte) string {
	t.Helper()
	return filepath.Join(install(t, name, list, func(dir, list string) {
		run(t, "python3", "-m", "venv", dir)
		run(t, filepath.Join(dir, "bin", "pip"), "install", "-q", "-r", list)
	}), "bin", "python")
}

// SparkHome returns the folder of Python's Spark.
func SparkHome(t testing.TB) string {
	t.Helper()
	return run(t, Python(t), "-c", "import pyspark; print(pyspark.__path__[0])")
}

// YARNJars returns a folder with the jars of Hadoop's ResourceManager, NodeManager and client.
func YARNJars(t testing.TB) string {
	t.Helper()
	return filepath.Join(install(t, "pom.xml", pom, func(dir, list string) {
		run(t, "mvn", "-B", "-q", "-f", list, "dependency:copy-dependencies", "-DoutputDirectory=lib")
	}), "lib")
}

// SparkTests returns the jar of Spark SQL's tests, which has the texts of TPC-H and TPC-DS.
func SparkTests(t testing.TB) string {
	t.Helper()
	return filepath.Join(Data(t, "spark-sql-tests-4.1.2", func(dir string) {
		run(t, "mvn", "-B", "-q", "dependency:copy", "-Dartifact=org.apache.spark:spark-sql_2.13:4.1.2:jar:tests", "-DoutputDirectory="+dir)
	}), "spark-sql_2.13-4.1.2-tests.jar")
}

// TPCH returns a folder with a Parquet file for each table of TPC-H.
func TPCH(t testing.TB, scale string) string {
	t.Helper()
	return Data(t, "tpch-"+scale, func(dir string) {
		run(t, filepath.Join(filepath.Dir(Python(t)), "tpchgen-cli"), "parquet", "-s", scale, "--output-dir", dir)
	})
}

// TPCDS is TPCH for TPC-DS.
func TPCDS(t testing.TB, scale string) string {
	t.Helper()
	return Data(t, "tpcds-"+scale, func(dir string) {
		run(t, filepath.Join(filepath.Dir(SailPython(t)), "tpcgen-cli"), "tpcds", "parquet", "-s", scale, "--output-dir", dir)
		// Spark's texts know this column by its name in an earlier version of TPC-DS.
		run(t, Python(t), "-c", `import sys, pyarrow.parquet as pq
pq.write_table(pq.read_table(sys.argv[1]).rename_columns({"c_last_review_date_sk": "c_last_review_date"}), sys.argv[1])`, filepath.Join(dir, "customer.parquet"))
	})
}

// Data returns a folder that lasts from run to run. It calls generate to fill it, unless an earlier call has done so to the end.
func Data(t testing.TB, name string, generate func(dir string)) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	must.Succeed(t, err)
	dir := filepath.Join(cache, "bobbin-bench", name)
	if _, err := os.Stat(dir + ".done"); err != nil {
		must.Succeed(t, os.RemoveAll(dir))
		must.Succeed(t, os.MkdirAll(dir, 0o755))
		generate(dir)
		must.Succeed(t, os.WriteFile(dir+".done", nil, 0o600))
	}
	return dir
}

// install has a folder for each content of the list, so that a changed version is installed afresh.
func install(t testing.TB, name string, list []byte, from func(dir, list string)) string {
	t.Helper()
	sum := sha256.Sum256(list)
	return Data(t, fmt.Sprintf("%s-%x", strings.TrimSuffix(name, filepath.Ext(name)), sum[:4]), func(dir string) {
		must.Succeed(t, os.WriteFile(filepath.Join(dir, name), list, 0o600))
		from(dir, filepath.Join(dir, name))
	})
}

func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return strings.TrimSpace(string(output))
}
