// Package spark has what bobbin knows of Apache Spark. Daemons link this package, and clients those beneath it:
//
//	sparkenv     finds a Spark, and writes the settings that point it at a cluster
//	sparksubmit  runs spark-submit for `bobbin submit`, and names common mistakes with it
//	sparkdriver  watches a driver's process, and sends its event log on
//	sparklog     converts an event log to bobbin's; the managers use it too
//	dynalloc     reads a program for signs that it needs fixed executors
package spark

import (
	"path/filepath"
	"strings"
)

// MasterEnvPrefix and ExecutorEnvPrefix start the settings that set a variable in those containers.
const MasterEnvPrefix, ExecutorEnvPrefix = "spark.yarn.appMasterEnv.", "spark.executorEnv."

// IsPython reports whether a path names a Python script.
func IsPython(path string) bool { return strings.EqualFold(filepath.Ext(path), ".py") }
