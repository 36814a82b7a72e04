package spark

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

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
	must.Do(folder{"plain.py": []byte("import job, re"), "gang.py": []byte("import xgboost.spark")}.write(dir, 0o600))
	must.Do(folder{"deep.py": []byte("from pyspark import BarrierTaskContext")}.write(filepath.Join(dir, "tools", "inner"), 0o600))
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
		if got := fmt.Sprint(CheckDynamic("file://"+dir+"/job.py", nil)); !strings.Contains(got, want) {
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
		if got := fmt.Sprint(CheckDynamic(paths[0], paths[1:])); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

func TestGCMIsChosenOnlyWhereItWorks(t *testing.T) {
	home := func(class string) *Home {
		return &Home{jars: []string{putZip(t.TempDir()+"/spark-network-common_2.13-4.1.0.jar", "org/apache/spark/network/crypto/GcmTransportCipher$DecryptionHandler.class", class)}}
	}
	repaired := home("resetForNextMessage")
	for name, c := range map[string]struct {
		home   *Home
		theirs properties
		want   string
	}{
		"repaired": {repaired, nil, gcm}, "broken": {home("channelRead"), nil, ""}, "unknown": {nil, nil, ""},
		"other jars": {repaired, properties{"spark.yarn.jars": "x"}, ""}, "no service": {repaired, properties{shuffleServiceKey: "false"}, ""},
	} {
		if got := (Environment{Home: c.home, Cluster: Cluster{Finalized: true}}).encryption(c.theirs); got[cipherKey] != c.want || got[encryptionKey] != "true" {
			t.Errorf("%s: got %v", name, got)
		}
	}
	if got := (Environment{Home: repaired}).encryption(nil); got != nil {
		t.Errorf("before every node speaks it, the settings are %v", got)
	}
}
