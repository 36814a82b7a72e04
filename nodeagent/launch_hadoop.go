package nodeagent

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/internal/beneath"
	"github.com/bobbin/bobbin/internal/hadoop/clientconf"
	"github.com/bobbin/bobbin/internal/hadoop/mapreduce"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/nodeagent/keeper"
)

const hadoopConfDir = ".hadoop-conf"

// hadoopHomes are the variables in YARN's and MapReduce's default class paths.
var hadoopHomes = []string{"HADOOP_COMMON_HOME", "HADOOP_HDFS_HOME", "HADOOP_YARN_HOME", "HADOOP_MAPRED_HOME"}

// hadoopDefaults gives a YARN container a Hadoop configuration that names this cluster. It returns the variables that lead
// to that and to the node's Hadoop, which the launch may override.
func (l *launcher) hadoopDefaults(launch *keeper.Launch) (map[string]string, error) {
	env, own := map[string]string{}, l.baseEnv["HADOOP_CONF_DIR"]
	if home := l.baseEnv["HADOOP_HOME"]; home != "" {
		own = cmp.Or(own, home+"/etc/hadoop")
		for _, name := range hadoopHomes {
			env[name] = cmp.Or(l.baseEnv[name], home)
		}
	}
	// Spark brings the client's, which another on its class path would hide.
	if launch.Links[spark.ConfFolder] != "" {
		return nil, nil
	}
	// MapReduce and Tez take this for the job's owner, whichever account runs it.
	env["USER"] = launch.User
	env["HADOOP_CONF_DIR"] = launch.Scratch.String() + "/" + hadoopConfDir
	files, links, err := clientconf.ForContainer(own, clientconf.Target{Managers: l.managers(), CA: l.ca, ContainerDir: env["HADOOP_CONF_DIR"]})
	for name, text := range files {
		launch.Files[hadoopConfDir+"/"+name] = text
	}
	for name, target := range links {
		launch.Links[hadoopConfDir+"/"+name] = target
	}
	return env, err
}

// checkJobSettings fails an app master at once if its tasks could never fetch their input.
func checkJobSettings(launch *keeper.Launch, disks []string) error {
	for _, name := range mapreduce.SettingsFiles {
		for _, disk := range disks {
			if path, ok := strings.CutPrefix(launch.Links[name], filepath.Clean(disk)+"/"); ok {
				file, _ := beneath.ReadFile(disk, path, mapreduce.MaxSettings) // The app master reports one that can't be read.
				if err := mapreduce.CheckSettings(file); err != nil {
					return keeper.BadLaunchf("%v", err)
				}
			}
		}
	}
	return nil
}
