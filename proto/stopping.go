package pb

import "time"

// AtMostOnceTooEarly is the refusal of Submission.AtMostOnce, and of its like in `bobbin run`.
const AtMostOnceTooEarly = "an earlier release would ignore \"at most once\", so it needs the cluster's upgrade to be finalised; " +
	"ask an administrator to upgrade every machine and run `bobbin admin upgrade finalize`"

// LongestNotice is the most time by which SIGTERM comes before a kill that a drain or a preemption has made due.
const LongestNotice = 30 * time.Second

// NoticeWithin returns how long before a kill that is due in left to send SIGTERM. The first half of the time is for
// work to end by itself. It returns 0 if there is too little time to add anything to a kill's own grace.
func NoticeWithin(left time.Duration) time.Duration {
	if left < time.Second {
		return 0
	}
	return min(left/2, LongestNotice)
}
