package pb

import "fmt"

// StoppedByMaster is the message of a container that its app master stopped at the node, which YARN tells from a release.
const StoppedByMaster = "stopped by its app master"

// The statuses that YARN gives to containers that didn't end by themselves.
var causeStatus = map[Exit_Cause]int32{
	Exit_CAUSE_RELEASED:          -100,
	Exit_CAUSE_LOST:              -100,
	Exit_CAUSE_EXPIRED:           -100,
	Exit_CAUSE_DRAINED:           -100,
	Exit_CAUSE_NODE_FAULT:        -101,
	Exit_CAUSE_PREEMPTED:         -102,
	Exit_CAUSE_OVER_MEMORY:       -104,
	Exit_CAUSE_APPLICATION_ENDED: -107,
	Exit_CAUSE_OVER_TIME:         143,
	Exit_CAUSE_LAUNCH_FAILED:     -1000,
}

// Status is the process's exit code, or YARN's number for whatever else ended the container.
func (e *Exit) Status() int32 {
	if status, ok := causeStatus[e.GetCause()]; ok {
		return status
	}
	return e.GetCode()
}

// Succeeded reports whether the process ended by itself with code 0.
func (e *Exit) Succeeded() bool { return e.GetCause() == Exit_CAUSE_EXITED && e.GetCode() == 0 }

// OwnFault reports whether the container's program or launch spec is to blame, so that the exit uses up a retry.
func (e *Exit) OwnFault() bool {
	switch e.GetCause() {
	case Exit_CAUSE_EXITED:
		return e.GetCode() != 0
	case Exit_CAUSE_OVER_MEMORY, Exit_CAUSE_OVER_TIME, Exit_CAUSE_LAUNCH_FAILED:
		return true
	default:
		return false
	}
}

// Summary says in one sentence how the container ended.
func (e *Exit) Summary() string {
	if e.GetMessage() != "" {
		return e.GetMessage()
	}
	return fmt.Sprintf("exited with status %d", e.Status())
}

// Ended reports whether s is a final state.
func (s Application_State) Ended() bool { return s != Application_PENDING && s != Application_RUNNING }
