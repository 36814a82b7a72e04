package sparkenv

import (
	"archive/zip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestEachJVMGetsTheArchiveThatFitsItsJars(t *testing.T) {
	const driver, executor, archive = "spark.driver.extraClassPath", "spark.executor.extraClassPath", "spark.yarn.archive"
	const here = "/spark/jars/*"
	local := Environment{Home: &Home{Dir: "/spark"}, ClassData: "/cache/classes"}
	plain := local
	plain.JarsBlob = "hash"
	packed := plain
	packed.BlobHasClassData = true
	for name, c := range map[string]struct {
		e                               Environment
		theirs                          properties
		driver, clusterDriver, executor string
		sendsBlob                       bool
	}{
		"Spark on nodes":        {e: local, driver: here, clusterDriver: here, executor: here},
		"archive not yet built": {e: plain, driver: here, sendsBlob: true},
		"archive in the blob":   {e: packed, driver: here, clusterDriver: nodeClassPath, executor: nodeClassPath, sendsBlob: true},
		"own class path":        {e: packed, theirs: properties{driver: "mine.jar"}, executor: nodeClassPath, sendsBlob: true},
		"own jars first":        {e: local, theirs: properties{"spark.yarn.user.classpath.first": "true"}},
		"own staging":           {e: packed, theirs: properties{"spark.yarn.stagingDir": "hdfs:///x"}, driver: here},
	} {
		s := c.e.startUp(c.theirs, true)
		clusterDriver, overridden := s.cluster[driver]
		if !overridden {
			clusterDriver = s.settings[driver]
		}
		if s.settings[driver] != c.driver || clusterDriver != c.clusterDriver || s.settings[executor] != c.executor || (s.settings[archive] != "") != c.sendsBlob {
			t.Errorf("%s: got %+v", name, s)
		}
	}
}

func TestOnlyClusterModeGetsTheNodesClassPath(t *testing.T) {
	if _, err := writeAs(t, Environment{Home: &Home{Dir: "/spark"}, ClassData: "/cache/classes", JarsBlob: "hash", BlobHasClassData: true}, nil); err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]bool{
		"--deploy-mode cluster": true, "-c spark.submit.deployMode=cluster": true, "--deploy-mode=client": false, "job.py --deploy-mode cluster": false,
		"--deploy-mode client --conf spark.submit.deployMode=cluster": false, "--properties-file mine --deploy-mode cluster": false,
	} {
		if got := source(t, "$*", strings.Fields(flags)...); strings.Contains(got, nodeClassPath) != want {
			t.Errorf("%s became %s", flags, got)
		}
	}
}

func TestZippedJarsKeepTheirTimes(t *testing.T) {
	jar, zipped := filepath.Join(t.TempDir(), "a.jar"), filepath.Join(t.TempDir(), "all.zip")
	odd := time.Unix(1_700_000_001, 0) // A zip file's own times are in steps of 2 s.
	for _, err := range []error{writeClassPathJar(jar, []string{"b.jar"}), os.Chtimes(jar, odd, odd), writeZip(zipped, []string{jar})} {
		if err != nil {
			t.Fatal(err)
		}
	}
	archive, err := zip.OpenReader(zipped)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	if got := archive.File[0].Modified; !got.Equal(odd) {
		t.Errorf("got %v, want %v", got, odd)
	}
}
