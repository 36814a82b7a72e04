package mapreduce

import (
	"regexp"
	"strings"
)

// A task's arguments are its app master's host and port, then its attempt's id.
var taskCommand = regexp.MustCompile(`org\.apache\.hadoop\.mapred\.YarnChild \S+ \d+ attempt_\d+_\d+_([mr])_0*(\d+)_(\d+)`)

// RoleOf returns the Label and MemorySetting of a LaunchSpec, if its command is one of MapReduce's or Tez's.
func RoleOf(command []string) (label, memorySetting string) {
	text := strings.Join(command, " ")
	if task := taskCommand.FindStringSubmatch(text); task != nil {
		kind := map[string]string{"m": "map", "r": "reduce"}[task[1]]
		// Each new app master numbers its tries from the next thousand.
		if label = kind + " " + task[2]; task[3] != "0" {
			label += "." + task[3]
		}
		return label, "mapreduce." + kind + ".memory.mb"
	}
	switch {
	case strings.Contains(text, "org.apache.hadoop.mapreduce.v2.app.MRAppMaster"):
		return "", "yarn.app.mapreduce.am.resource.mb"
	case strings.Contains(text, "org.apache.tez.dag.app.DAGAppMaster"):
		return "", "tez.am.resource.memory.mb"
	case strings.Contains(text, "org.apache.tez.runtime.task.TezChild"):
		return "", "tez.task.resource.memory.mb"
	}
	return "", ""
}
