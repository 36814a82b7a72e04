package signs

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

func TestOnlyCodeThatRunsIsASign(t *testing.T) {
	for code, want := range map[string]string{
		"# df.rdd\nprint('df.rdd', \"_jvm\")":                                 "",
		"'''\nfrom pyspark.ml import x\n\\''' spark._jvm.y'''":                "",
		`print(f"{{df.rdd}} {name}", r'\'.rdd')`:                              "",
		`print(f"{df.rdd.getNumPartitions()} # parts")`:                       "RDDs",
		"df.select('a') \\\n  .rdd.map(f)":                                    "RDDs",
		"spark._jvm.org.x":                                                    "the JVM",
		"from pyspark import SparkContext, SparkConf":                         "",
		"sc = SparkContext(conf=conf)\nsql = SQLContext(sc)\nsc.stop()":       "",
		"s = SparkSession(pyspark.SparkContext.getOrCreate(Conf().set(f())))": "",
		"with SparkContext('local[2]') as c:\n  SQLContext(c).range(1)":       "",
		"with SparkContext() as c:\n  c.textFile(p)":                          "sparkContext.textFile",
		"SparkContext().accumulator(0)":                                       "sparkContext.accumulator",
		"def start(): return SparkContext()":                                  "sparkContext",
		"sc = SparkContext(pyFiles=files)":                                    "a SparkContext",
		"from pyspark import SparkContext as C\nC().union(x)":                 "sparkContext",
		"sc = SparkContext()\nwork(sc=sc)":                                    "sparkContext",
		"from pyspark.python.pyspark.shell import sc\nsc.runJob(f)":           "sparkContext.runJob",
		"HiveContext(sc)": "Hive",
		"from pyspark.shell import spark, sc\nspark.read.csv(p)":               "",
		"from pyspark.shell import *\nsc.range(3)":                             "sparkContext.range",
		"from pyspark.shell import spark\nspark.table('t')":                    "Hive, through pyspark.shell",
		"from pyspark import (sql,\n  ml)":                                     "pyspark.ml",
		"try: import os, delta.tables as t":                                    "delta",
		"import deltalake\ndelta = 1":                                          "",
		"spark.sparkContext.setLogLevel('WARN')":                               "",
		"sc = spark.sparkContext\nsc.setLogLevel('WARN')\ndesc.x":              "",
		"sc = spark.sparkContext\nsc.parallelize([1])":                         "sparkContext.parallelize",
		"sc = spark.sparkContext\nwork(sc)":                                    "sparkContext",
		"self.sc = spark.sparkContext":                                         "sparkContext",
		"rows = spark.sparkContext.textFile(p)":                                "sparkContext.textFile",
		"df.write.format('delta').save(p)":                                     "the format delta",
		"'{}'.format('delta'); df.write.format('csv')":                         "",
		"b.enableHiveSupport()":                                                "Hive",
		"b.config('spark.jars.packages', packages)":                            "the setting spark.jars.packages",
		"{'spark.sql.caseSensitive': True}":                                    "the setting spark.sql.caseSensitive=True",
		"c.set('spark.sql.caseSensitive', x).set('spark.executor.cores', '2')": "",
		"c.set('spark.sql.caseSensitive', 'false'); c.get('spark.jars', 'a')":  "",
		"x = 'unfinished":                                                      "",
	} {
		if _, got := (program{parse("job.py", code)}).sign(); got != want {
			t.Errorf("%s\ngives %q, want %q", code, got, want)
		}
	}
}

func TestModulesAreRead(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, code := range map[string]string{
		"plain.py": "import os", "job.py": "from lib.steps import run", "unused.py": "df.rdd",
		"lib/steps.py": "from . import deep\nimport job", "lib/deep.py": "spark.readStream",
		"start.py": "sc = SparkContext()", "borrows.py": "import start\nstart.sc.textFile(p)",
	} {
		must.Do(os.MkdirAll(filepath.Dir(name), 0o700))
		must.Do(os.WriteFile(name, []byte(code), 0o600))
	}
	file := must.Get(os.Create("lib.zip"))
	archive := zip.NewWriter(file)
	must.Do(archive.AddFS(os.DirFS("lib")))
	must.Do(archive.Close())
	must.Do(file.Close())
	for _, c := range [][]string{
		{"", "plain.py"},
		{"borrows.py uses sparkContext.textFile", "borrows.py"},
		{"lib/deep.py uses streaming", "job.py"},
		{"unused.py uses RDDs", "plain.py", "unused.py"},
		{"deep.py uses streaming", "plain.py", "lib.zip#other.zip"},
		{"x.zip can't be read beforehand", "plain.py", "s3://bucket/x.zip"},
	} {
		if got := Find(c[1], c[2:]); got != c[0] {
			t.Errorf("%q gives %q, want %q", c[1:], got, c[0])
		}
	}
}
