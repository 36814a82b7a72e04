package hadoop

import (
	"archive/zip"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/test/must"
)

// UseTez sets the user up as Tez's guide to installing it says, for nodes that have Hadoop. It returns the folder of Tez's jars.
func (u *User) UseTez() string {
	u.T.Helper()
	jars := Folder(u.T, "tez")
	file := must.Get(os.Create(filepath.Join(u.T.TempDir(), "tez.zip")))
	archive := zip.NewWriter(file)
	must.Do(archive.AddFS(os.DirFS(jars)))
	must.Do(archive.Close())
	must.Do(file.Close())
	u.Env = append(u.Env, "HADOOP_CLASSPATH="+jars+"/*")
	u.Set("tez-site.xml", Site{
		"tez.lib.uris": "file://" + file.Name(), "tez.use.cluster.hadoop-libs": "true", "tez.staging-dir": u.T.TempDir(),
		// The nodes share a machine, and tasks would otherwise read each other's files without the shuffle service.
		"tez.runtime.optimize.local.fetch": "false", "tez.runtime.io.sort.mb": "16",
		// The first is for Java 17, as on YARN. Both replace options that log every collection.
		"tez.am.launch.cmd-opts": "--add-opens=java.base/java.lang=ALL-UNNAMED", "tez.task.launch.cmd-opts": "-XX:+UseSerialGC",
		// Its guide would have these jars in the archive.
		"tez.cluster.additional.classpath.prefix": "$HADOOP_MAPRED_HOME/share/hadoop/mapreduce/*",
	})
	return jars
}
