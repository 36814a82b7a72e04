package sparkenv

import (
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/hadoop/clientconf"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
)

// startUp is where a job's JVMs find Spark's code and its class-data archive.
type startUp struct {
	settings properties
	// cluster overrides settings in cluster mode, where the driver is on a node, and submitter has that mode's JVM options.
	cluster   properties
	submitter string
	// python lists PySpark's own archives, if the cluster has them already.
	python []string
}

func namesSparksJars(theirs properties) bool {
	return theirs["spark.yarn.jars"] != "" || theirs["spark.yarn.archive"] != ""
}

func (e Environment) startUp(theirs properties, staging bool) startUp {
	s := startUp{settings: properties{}}
	if e.Home == nil || namesSparksJars(theirs) {
		return s
	}
	use := func(role, classPath, archive string) properties {
		// The JVM uses the archive only if Spark's jars come first, so a user who has chosen the order goes without.
		path, options := "spark."+role+".extraClassPath", "spark."+role+".defaultJavaOptions"
		if e.ClassData == "" || theirs[path]+theirs[options] != "" || strings.EqualFold(theirs["spark.yarn.user.classpath.first"], "true") {
			return nil
		}
		return properties{path: classPath, options: classDataOptions(archive)}
	}
	here := e.Home.classPath()
	maps.Copy(s.settings, use("driver", here, e.ClassData))
	if e.ClassData != "" {
		s.submitter = classDataOptions(e.ClassData) + ` -cp "` + strings.Join([]string{here, filepath.Join(e.Dir, "spark"), clientconf.ConfDir(e.Dir)}, ":") + `"`
	}
	if e.JarsBlob == "" {
		s.settings["spark.yarn.jars"] = "local:" + here
		maps.Copy(s.settings, use("executor", here, e.ClassData))
		for _, archive := range e.Home.pythonArchives() {
			s.python = append(s.python, (&url.URL{Scheme: "local", Path: archive, OmitHost: true}).String())
		}
		return s
	}
	// A driver on a node mustn't take whatever is there at the path of this machine's Spark.
	s.cluster = use("driver", nodeClassPath, nodeClassData)
	if staging && theirs["spark.yarn.stagingDir"] == "" {
		s.settings["spark.yarn.archive"] = blobURL(e.JarsBlob, jarsName)
		for _, name := range slices.Sorted(maps.Keys(e.PythonBlobs)) {
			s.python = append(s.python, blobURL(e.PythonBlobs[name], name))
		}
		if e.BlobHasClassData {
			maps.Copy(s.settings, use("executor", nodeClassPath, nodeClassData))
			return s
		}
	}
	for key := range s.cluster {
		s.cluster[key] = ""
	}
	return s
}

func blobURL(hash, name string) string {
	return yarnwire.StagingURL + yarnwire.BlobFolder + hash + "/" + name
}

// classDataOptions has a JVM start as usual, and say nothing, if the archive is missing or is another Java's.
func classDataOptions(archive string) string {
	return `-Xshare:auto -Xlog:cds*=off "-XX:SharedArchiveFile=` + archive + `"`
}

// variables returns the lines that spark-env.sh needs.
func (s startUp) variables() string {
	script := fmt.Sprintf("bobbin_cluster_flags=(%s)\nbobbin_submitter=%s\n", confFlags(s.cluster, nil), child.ShellWord(s.submitter))
	if s.submitter != "" {
		script += `bobbin_submitter+=${SPARK_DIST_CLASSPATH:+":\"$SPARK_DIST_CLASSPATH\""}` + "\n"
	}
	if len(s.python) > 0 {
		script += "export PYSPARK_ARCHIVES_PATH=${PYSPARK_ARCHIVES_PATH:-" + child.ShellWord(strings.Join(s.python, ",")) + "}\n"
	}
	return script
}
