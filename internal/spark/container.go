package spark

import (
	"fmt"
	"strings"
)

// What a node adds to a container for Spark. Each does nothing until a job's settings name it.

const (
	// EventsVariable names the folder in which a driver writes its event log, and EventsCommand is the command of bobbin's
	// that sends it on. An app master's launch that has the variable, with any value, gets both from its node.
	EventsVariable = "BOBBIN_SPARK_EVENTS"
	EventsCommand  = "spark-events"
	// EventsFolder is that folder in a container, and EventsSender the link to bobbin there.
	EventsFolder = ".spark-events"
	EventsSender = EventsFolder + "/.bobbin"

	// ConfFolder, in each of Spark's containers, is where it puts the configuration of the client that submitted it.
	ConfFolder = "__spark_conf__"

	// GPUScript is for Spark's discoveryScript. Its usual one lists all of a node's GPUs, granted or not.
	GPUScript = "bobbin-gpus"
)

// WithEventsSender returns the shell's text that runs a driver's command beside EventsSender. The sender's input ends
// with the driver, which holds the pipe as its file 97. The container lasts until both have ended.
func WithEventsSender(command string) string {
	const sender = EventsSender + " " + EventsCommand + " " + EventsFolder
	return "{ " + command + " 97>&1 >&98 98>&- | " + sender + `; exit "${PIPESTATUS[0]}"; } 98>&1`
}

// ListGPUs returns the text of GPUScript. Its addresses are those of CUDA, which numbers the visible devices from 0.
func ListGPUs(count int) []byte {
	addresses := make([]string, count)
	for i := range addresses {
		addresses[i] = fmt.Sprintf(`"%d"`, i)
	}
	return fmt.Appendf(nil, "#!/bin/sh\necho '{\"name\": \"gpu\", \"addresses\": [%s]}'\n", strings.Join(addresses, ", "))
}
