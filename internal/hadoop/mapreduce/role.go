package mapreduce

import (
	"regexp"
	"strings"
)

// HistoryVariable stands for the JobHistory server's address where the user has none. It is unset for a client, which then dials
// nothing. An app master only makes a link of it, and fails without one.
const HistoryVariable = "BOBBIN_JOB_HISTORY"

// Role is what a container does for MapReduce or Tez. Another framework's has the zero Role.
type Role struct {
	// Label and MemorySetting are those of a LaunchSpec, and Env is to be added to its own.
	Label, MemorySetting string
	Env                  [][]byte
}

// A task's arguments are its app master's host and port, then its attempt's id.
var taskCommand = regexp.MustCompile(`org\.apache\.hadoop\.mapred\.YarnChild \S+ \d+ attempt_\d+_\d+_([mr])_0*(\d+)_`)

// RoleOf takes the command of a launch by YARN's protocol. All the tries of one task have the same label, such as "map 3".
func RoleOf(command []string) Role {
	text := strings.Join(command, " ")
	switch task := taskCommand.FindStringSubmatch(text); {
	case task != nil:
		kind := map[string]string{"m": "map", "r": "reduce"}[task[1]]
		return Role{Label: kind + " " + task[2], MemorySetting: "mapreduce." + kind + ".memory.mb"}
	case strings.Contains(text, "org.apache.hadoop.mapreduce.v2.app.MRAppMaster"):
		return Role{MemorySetting: "yarn.app.mapreduce.am.resource.mb", Env: [][]byte{[]byte(HistoryVariable + "=0.0.0.0:10020")}}
	case strings.Contains(text, "org.apache.tez.dag.app.DAGAppMaster"):
		return Role{MemorySetting: "tez.am.resource.memory.mb"}
	case strings.Contains(text, "org.apache.tez.runtime.task.TezChild"):
		return Role{Label: "tez tasks", MemorySetting: "tez.task.resource.memory.mb or hive.tez.container.size"}
	}
	return Role{}
}
