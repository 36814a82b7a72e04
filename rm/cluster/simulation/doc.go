// Package simulation runs the real cluster.Cluster among simulated managers, agents, app masters and users, on a simulated clock.
//
//	go test ./rm/cluster/simulation -seeds 100000    # 1,000 by default
//	go test ./rm/cluster/simulation -seed 42 -v      # one, with all that happens
//	go test ./rm/cluster/simulation -plant           # checks that each of a list of faults in the core is found
//
// A seed decides everything. Streams deliver in order, late or never, and break at any moment; calls and their answers are lost,
// and repeated. A leader dies or is deposed at any point, even between a step's effects, and a write that it has begun may or
// may not reach etcd, even after it has gone. Nodes reboot, are cut off and are drained, containers are preempted, and drivers crash.
// Then the faults stop, and everything must come to an end.
//
// Agents and app masters follow the contracts in proto, as nodeagent and client do. etcd is a map that takes whole writes, in order.
// It is checked that:
//
//   - No acknowledged application is lost or doubled, and an end that was made known stands.
//   - No node holds more than its capacity, and no container or attempt is started twice.
//   - An app master gets one exit for each lease, and that is the real one unless the node was lost or restarted.
//   - An application that keeps its containers loses none with its app master, and no other inherits any.
//   - In the end nothing is left: no container, booked room, unacknowledged exit or submission.
package simulation
