package rm

import pb "github.com/bobbin/bobbin/proto"

// endStopped ends the applications that a node has stopped, so that they don't go on to fill the next node's disks.
// A node repeats the request until it hears of the end, and can make it only of an application that it hosts.
func (l *leader) endStopped(n *node) {
	for _, stop := range n.status.GetStops() {
		if a := l.applications[stop.Application]; a != nil && l.hostOf(a, n.name) != nil {
			l.end(a, pb.Application_FAILED, stop.Message)
		}
	}
}
