package dynalloc

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bobbin/bobbin/test/must"
)

func putZip(path, name, content string) string {
	file := must.Get(os.Create(path))
	archive := zip.NewWriter(file)
	must.Get(must.Get(archive.Create(name)).Write([]byte(content)))
	must.Do(archive.Close())
	must.Do(file.Close())
	return path
}

func TestAScriptIsReadWithAllThatItImports(t *testing.T) {
	dir := t.TempDir()
	must.Do(os.CopyFS(dir, fstest.MapFS{
		"plain.py": {Data: []byte("import job, re")}, "gang.py": {Data: []byte("import xgboost.spark")},
		"tools/inner/deep.py": {Data: []byte("from pyspark import BarrierTaskContext")},
	}))
	for script, want := range map[string]string{
		"\ufeffimport os.path as p, sys  # both\r\nfrom pyspark.sql import (\n  Row)\nimport plain": "<nil>",
		"'''\nimport the orders, then sum them\n'''\nframe.eval('a')":                               "<nil>",
		"sc._jvm.org.apache.hadoop.fs.Path('x')":                                                    "<nil>",
		"sc._jvm.com.example.Train.run()":                                                           `mentions "_jvm"`,
		"import os, \\\n  gang":                                                                     "gang.py imports xgboost",
		"def f():\n    try: import horovod\n":                                                       "imports horovod",
		"import os; import horovod":                                                                 "imports horovod",
		"from tools import inner":                                                                   "tools/inner/deep.py mentions",
		"import importlib":                                                                          "imports importlib",
		"exec(open('x').read())":                                                                    `mentions "exec"`,
		"frame.mapInPandas(f, schema, barrier=True)":                                                `mentions "barrier"`,
		"from pyspark.ml.torch.distributor import TorchDistributor":                                 `mentions "torch"`,
		`conf.set("spark.executor.instances", 8)`:                                                   ErrChoosesExecutors.Error(),
	} {
		must.Do(os.WriteFile(filepath.Join(dir, "job.py"), []byte(script), 0o600))
		if got := fmt.Sprint(Check("file://"+dir+"/job.py", nil)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", script, got, want)
		}
	}
}

func TestAJarIsReadWithItsLibraries(t *testing.T) {
	dir := t.TempDir()
	plain, gang := putZip(dir+"/a.jar", "A.class", "java/util/concurrent/CyclicBarrier"), putZip(dir+"/b.jar", "B.class", "()Lorg/apache/spark/rdd/RDDBarrier;")
	for given, want := range map[string]string{
		plain: "<nil>", plain + " " + gang: "B.class uses RDDBarrier", plain + " ml.dmlc:xgboost4j-spark:2": "can't be read",
		"hdfs:///job.jar": "can't be read", "s3a://bucket/job.py": "can't be read", "pyspark-shell": "can't be read",
	} {
		paths := strings.Fields(given)
		if got := fmt.Sprint(Check(paths[0], paths[1:])); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}
