package sparksubmit

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
)

// JVMFlags has the usage of the flags that go to spark-submit as they are. Only a JVM can follow them.
var JVMFlags = map[string]string{
	"class": "start a jar at the class `NAME`", "jars": "add the jars `A,B`",
	"packages": "add the Maven artifacts `A,B`", "exclude-packages": "leave out the Maven artifacts `A,B`",
	"repositories": "look for artifacts in `A,B` too", "driver-java-options": "give the driver's JVM `OPTIONS`",
	"driver-class-path": "add `PATH` to the driver's class path", "driver-library-path": "add `PATH` to the driver's library path",
	"proxy-user": "as a service account, submit for `USER`",
}

// ListFlags has the setting of each flag that lists files. On YARN, Spark takes the flag for another setting than that.
var ListFlags = map[string]string{"files": "spark.files", "archives": "spark.archives", "py-files": "spark.submit.pyFiles"}

// Flags has the values of some of JVMFlags and ListFlags, by name.
type Flags map[string]string

// JVMFlag returns one of JVMFlags that was given, if any was.
func (f Flags) JVMFlag() string {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if JVMFlags[name] != "" {
			return name
		}
	}
	return ""
}

// IsProgram reports whether spark-submit would run a path.
func IsProgram(path string) bool {
	return spark.IsPython(path) || strings.EqualFold(filepath.Ext(path), ".jar")
}

// WithDefaults lays settings over the user's spark-defaults.conf, so that no answer depends on the engine.
func WithDefaults(settings map[string]string) (map[string]string, error) {
	all, err := sparkenv.Defaults()
	if err != nil {
		return nil, err
	}
	maps.Copy(all, settings)
	// YARN's own names for these are the ones that its users have.
	for flag, yarnKey := range map[string]string{"files": "spark.yarn.dist.files", "archives": "spark.yarn.dist.archives", "py-files": "spark.yarn.dist.pyFiles"} {
		if key, more := ListFlags[flag], all[yarnKey]; more != "" {
			all[key] = strings.Join(conf.CommaList(all[key], more), ",")
			delete(all, yarnKey)
		}
	}
	return all, nil
}
