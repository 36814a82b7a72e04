package spark

import (
	"strings"
	"testing"
)

func TestOnlySparksContainersGetARole(t *testing.T) {
	for command, want := range map[string]string{
		"java " + driverClass + " --arg --executor-id --arg 3":                "driver",
		"java " + executorClass + " --driver-url u --executor-id 7 --cores 1": "executor 7",
		"java " + executorClass + " --executor-id":                            "",
		"java org.apache.spark.deploy.yarn.ExecutorLauncher --arg host:1":     "",
		"java org.apache.hadoop.mapreduce.v2.app.MRAppMaster":                 "",
		"java org.apache.flink.yarn.YarnTaskExecutorRunner --executor-id 7":   "",
	} {
		role := RoleOf(strings.Fields(command))
		if role.Label != want || (role.MemorySetting != "") != (want != "") || (role.FailureHint("app") != "") != (want == "driver") {
			t.Errorf("%s: got %+v, want the label %q", command, role, want)
		}
	}
}

func TestOnlyAPythonDriversExitIsExplained(t *testing.T) {
	for diagnostics, explained := range map[string]bool{"User application exited with status 1": true, "Task failed task_1_m_0": false, "": false} {
		rest, kept := strings.CutPrefix(ExplainFinish("application_1_2", diagnostics), diagnostics)
		if !kept || strings.Contains(rest, "app logs application_1_2 --driver") != explained {
			t.Errorf("%q is followed by %q", diagnostics, rest)
		}
	}
}
