// Package framework tells what a container that is started by YARN's protocols does for Spark, MapReduce, Tez or Flink.
package framework

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/mapreduce"
)

// Role is zero for an unknown framework's container, so YARN's front doors use its fields without asking whose it is.
//
// It is read from the command, not from settings that `bobbin env` adds, since a client of an earlier release adds none.
type Role struct {
	// Label and MemorySetting are those of a LaunchSpec, and Env is to be added to its own.
	Label, MemorySetting string
	Env                  [][]byte
	// Driver says that the user's Spark program runs in it.
	Driver bool
	// needsHadoop marks an app master that is started from the node's own jars.
	needsHadoop bool
}

var (
	// A MapReduce task's arguments are its app master's host and port, then its attempt's id.
	taskCommand = regexp.MustCompile(`org\.apache\.hadoop\.mapred\.YarnChild \S+ \d+ attempt_\d+_\d+_([mr])_0*(\d+)_`)
	failedTask  = regexp.MustCompile(`Task failed task_\d+_\d+_([mr])_0*(\d+)`)
	taskKinds   = map[string]string{"m": "map", "r": "reduce"}
)

// RoleOf takes the command of a launch. All the tries of one MapReduce task have the same label, such as "map 3".
func RoleOf(command []string) Role {
	// Spark gives each word by itself, and the others one line.
	line := strings.Join(command, " ")
	runs := func(class string) bool { return strings.Contains(line, " org.apache."+class) }
	executor, task := slices.Index(command, "--executor-id")+1, taskCommand.FindStringSubmatch(line)
	switch {
	case slices.Contains(command, "org.apache.spark.deploy.yarn.ApplicationMaster"):
		return Role{Label: "driver", MemorySetting: "spark.driver.memoryOverhead", Driver: true}
	case slices.Contains(command, "org.apache.spark.executor.YarnCoarseGrainedExecutorBackend") && executor > 0 && executor < len(command):
		return Role{Label: "executor " + command[executor], MemorySetting: "spark.executor.memoryOverhead"}
	case task != nil:
		kind := taskKinds[task[1]]
		return Role{Label: kind + " " + task[2], MemorySetting: "mapreduce." + kind + ".memory.mb"}
	case runs("hadoop.mapreduce.v2.app.MRAppMaster"):
		return Role{MemorySetting: "yarn.app.mapreduce.am.resource.mb", Env: [][]byte{[]byte(mapreduce.HistoryVariable + "=0.0.0.0:10020")}, needsHadoop: true}
	case runs("tez.dag.app.DAGAppMaster"):
		return Role{MemorySetting: "tez.am.resource.memory.mb", needsHadoop: true}
	case runs("tez.runtime.task.TezChild"):
		return Role{Label: "tez tasks", MemorySetting: "tez.task.resource.memory.mb or hive.tez.container.size"}
	case runs("flink.yarn.entrypoint."):
		return Role{MemorySetting: "jobmanager.memory.process.size", needsHadoop: true}
	case runs("flink.yarn.YarnTaskExecutorRunner"):
		return Role{Label: "task manager", MemorySetting: "taskmanager.memory.process.size"}
	}
	return Role{}
}

// FailureHint is that of a LaunchSpec.
func (r Role) FailureHint(application string) string {
	switch {
	case r.Driver: // Its standard error has only Java's side of the story.
		return tracebackHint(application)
	case r.needsHadoop:
		return "If a class of Hadoop's was not found, name the node's Hadoop in its setting agent.containers.env.HADOOP_HOME"
	}
	return ""
}

// ExplainFinish says where the error is, if an app master's diagnostics name only a MapReduce task or a Python driver's exit.
func ExplainFinish(application, diagnostics string) string {
	if task := failedTask.FindStringSubmatch(diagnostics); task != nil {
		return fmt.Sprintf("%s\nIts output: bobbin app logs %s --label '%s %s'", strings.TrimSpace(diagnostics), application, taskKinds[task[1]], task[2])
	} else if strings.HasPrefix(diagnostics, "User application exited with") {
		return diagnostics + "\n" + tracebackHint(application)
	}
	return diagnostics
}

func tracebackHint(application string) string {
	return "A Python driver's traceback is in its standard output: bobbin app logs " + application + " --driver --stream stdout"
}
