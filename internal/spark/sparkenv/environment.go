// Package sparkenv points an unmodified Apache Spark at a cluster, by writing configuration that lies over the user's own.
package sparkenv

import (
	"path/filepath"

	"github.com/bobbin/bobbin/internal/hadoop/clientconf"
	"github.com/bobbin/bobbin/internal/spark"
)

type properties = map[string]string

// Environment is one configuration to write.
type Environment struct {
	Cluster
	// Dir is where it goes. It holds the user's token, so only they can enter it.
	Dir string
	// Home is the Spark that will use it. Without one it works with any, which uploads its jars at each run.
	Home *Home
	// JarsBlob is the hash of an archive of Home's jars. Without one, nodes must have Home where this machine has it.
	JarsBlob string
	// PythonBlobs has the hashes of Home's pythonArchives, by name.
	PythonBlobs map[string]string
	// ClassData is a class-data archive of Home's jars. It needn't exist yet.
	ClassData string
	// BlobHasClassData says that JarsBlob is a ClassData's ForNodes.
	BlobHasClassData bool
	// Settings override the user's spark-defaults.conf.
	Settings map[string]string
	// Bobbin is this program, and Profile the file, if any, that the `yarn` command is to use.
	Bobbin, Profile string
	// Renewal, if set, is the arguments of Bobbin that write this again.
	Renewal []string
	// EventsSender is the arguments of Bobbin that, with a folder after them, run sparkdriver.SendEvents beside a driver on this machine.
	// Without them the caller does that, and names the folder in spark.EventsVariable.
	EventsSender []string
	// DriverWatcher is the arguments of Bobbin that run a client-mode driver's JVM as a sparkdriver.Driver. Without them the caller does that.
	DriverWatcher []string
	// DynamicCheck is the arguments of Bobbin that, with a program after them, run dynalloc.Check.
	DynamicCheck []string
}

// Write writes the configuration, and returns the variables that put it in force.
func (e Environment) Write() (map[string]string, error) {
	hadoop, err := clientconf.Read()
	if err != nil {
		return nil, err
	}
	conf, err := e.Home.userConf()
	if err != nil {
		return nil, err
	}
	if err := e.addSparkSettings(conf, hadoop.Sites, hadoop.CanStage()); err != nil {
		return nil, err
	}
	env, err := hadoop.Write(clientconf.Target{
		Managers: e.Managers, CA: e.CA, Token: e.Token, Dir: e.Dir, ContainerDir: spark.ConfFolder + "/__hadoop_conf__", Bobbin: e.Bobbin, Profile: e.Profile,
		Finalized: e.Finalized,
	})
	if err != nil {
		return nil, err
	}
	// Spark's scripts skip spark-env.sh if the second says that they have read one.
	env["SPARK_CONF_DIR"], env["SPARK_ENV_LOADED"] = filepath.Join(e.Dir, "spark"), ""
	if e.Home != nil {
		env["SPARK_HOME"] = e.Home.Dir
	}
	return env, conf.Write(env["SPARK_CONF_DIR"], 0o600)
}
