package spark

import (
	"slices"
	"strings"
)

// The main classes of Spark's containers.
const (
	driverClass   = "org.apache.spark.deploy.yarn.ApplicationMaster"
	executorClass = "org.apache.spark.executor.YarnCoarseGrainedExecutorBackend"
)

// Role is what a container does for Spark. Another framework's has the zero Role, so YARN's front doors use its
// fields without asking whose it is.
//
// It is read from the command, not from settings that `bobbin env` adds, since a client of an earlier release adds none.
type Role struct {
	// Label and MemorySetting are those of a LaunchSpec.
	Label, MemorySetting string
	// Driver says that the user's program runs in it.
	Driver bool
}

// RoleOf takes the command of a launch by YARN's protocol.
func RoleOf(command []string) Role {
	switch id := slices.Index(command, "--executor-id") + 1; {
	case slices.Contains(command, driverClass):
		return Role{Label: "driver", MemorySetting: "spark.driver.memoryOverhead", Driver: true}
	case slices.Contains(command, executorClass) && id > 0 && id < len(command):
		return Role{Label: "executor " + command[id], MemorySetting: "spark.executor.memoryOverhead"}
	}
	return Role{}
}

// FailureHint is that of a LaunchSpec. A driver's standard error has only Java's side of the story.
func (r Role) FailureHint(application string) string {
	if !r.Driver {
		return ""
	}
	return tracebackHint(application)
}

// ExplainFinish adds to the diagnostics with which an app master finishes, if they are all that Spark says of a Python
// driver that raised.
func ExplainFinish(application, diagnostics string) string {
	if !strings.HasPrefix(diagnostics, "User application exited with") {
		return diagnostics
	}
	return diagnostics + "\n" + tracebackHint(application)
}

func tracebackHint(application string) string {
	return "A Python driver's traceback is in its standard output: bobbin app logs " + application + " --driver --stream stdout"
}
