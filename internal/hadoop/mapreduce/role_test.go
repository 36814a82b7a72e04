package mapreduce

import "testing"

func TestATasksRole(t *testing.T) {
	const child = "$JAVA_HOME/bin/java -Xmx820m org.apache.hadoop.mapred.YarnChild 10.0.0.1 4321 attempt_1799_0007_"
	for attempt, want := range map[string][2]string{
		"m_000000_0 2 1><LOG_DIR>/stdout": {"map 0", "mapreduce.map.memory.mb"},
		"r_000120_1001 9":                 {"reduce 120", "mapreduce.reduce.memory.mb"},
		"x_000001_0 2":                    {},
	} {
		if role := RoleOf([]string{child + attempt}); [2]string{role.Label, role.MemorySetting} != want {
			t.Errorf("%s: got %+v", attempt, role)
		}
	}
}
