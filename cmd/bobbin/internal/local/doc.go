// Package local runs a whole cluster on this machine, each daemon a process of its own, with all its state in one folder:
//
//	profile.yaml    how to reach it
//	cluster.yaml    its size and addresses, for the next start
//	conf/ logs/     each daemon's configuration and log
//	run/NAME.pid    rm-1, agent-1, keeper-1, shuffle-1, ...
//	rm-N/ node-N/   the daemons' own state
package local
