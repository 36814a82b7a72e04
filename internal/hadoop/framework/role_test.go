package framework

import (
	"strings"
	"testing"
)

func TestSparksRoles(t *testing.T) {
	const driverClass, executorClass = "org.apache.spark.deploy.yarn.ApplicationMaster", "org.apache.spark.executor.YarnCoarseGrainedExecutorBackend"
	for command, want := range map[string]string{
		"java " + driverClass + " --arg --executor-id --arg 3":                "driver",
		"java " + executorClass + " --driver-url u --executor-id 7 --cores 1": "executor 7",
		"java " + executorClass + " --executor-id":                            "",
		"java org.apache.spark.deploy.yarn.ExecutorLauncher --arg host:1":     "",
		"java com.example.Worker --executor-id 7":                             "",
	} {
		role := RoleOf(strings.Fields(command))
		if role.Label != want || (role.MemorySetting != "") != (want != "") || (role.FailureHint("app") != "") != (want == "driver") {
			t.Errorf("%s: got %+v, want the label %q", command, role, want)
		}
	}
}

func TestAFinishSaysWhereItsErrorIs(t *testing.T) {
	for diagnostics, want := range map[string]string{
		"User application exited with status 1": "--driver --stream stdout", "Task failed task_1_0002_r_000010": "--label 'reduce 10'", "Vertex failed": "", "": "",
	} {
		rest, kept := strings.CutPrefix(ExplainFinish("application_1_2", diagnostics), diagnostics)
		if _, flags, _ := strings.Cut(rest, "app logs application_1_2 "); !kept || flags != want {
			t.Errorf("%q is followed by %q", diagnostics, rest)
		}
	}
}

func TestTheRolesOfACommandInOneLine(t *testing.T) {
	const child = "hadoop.mapred.YarnChild 10.0.0.1 4321 attempt_1799_0007_"
	for rest, want := range map[string][2]string{
		child + "m_000000_0 2 1><LOG_DIR>/stdout":                   {"map 0", "mapreduce.map.memory.mb"},
		child + "r_000120_1001 9":                                   {"reduce 120", "mapreduce.reduce.memory.mb"},
		child + "x_000001_0 2":                                      {},
		"flink.yarn.YarnTaskExecutorRunner -D a=b":                  {"task manager", "taskmanager.memory.process.size"},
		"flink.yarn.entrypoint.YarnSessionClusterEntrypoint -D a=b": {"", "jobmanager.memory.process.size"},
	} {
		if role := RoleOf([]string{"$JAVA_HOME/bin/java -Xmx820m org.apache." + rest}); [2]string{role.Label, role.MemorySetting} != want {
			t.Errorf("%s: got %+v", rest, role)
		}
	}
}
