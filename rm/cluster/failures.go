package cluster

import (
	"time"

	pb "github.com/bobbin/bobbin/proto"
)

const (
	// keptAttempts are remembered, so no more than that many failures can be counted within a validity interval.
	keptAttempts = 100
	// Attempts that are lost or preempted are free, up to a point.
	maxLossesPerDay = 50
)

// failed reports whether an attempt has ended by its own fault, which exiting with no result is.
func failed(attempt *pb.Attempt) bool {
	return attempt.Exit != nil && (attempt.Exit.OwnFault() || attempt.Exit.Succeeded())
}

// failuresLeft is how many more attempts may fail. The last of them fails the application.
func (a *application) failuresLeft() int32 {
	allowed := max(1, a.submission.MaxAttempts)
	if a.submission.FailureValidityMs <= 0 {
		return allowed - a.record.Failures
	}
	return min(allowed, keptAttempts) - a.attemptsEndedWithin(milliseconds(a.submission.FailureValidityMs), true)
}

func (a *application) lostTooOften() bool {
	return a.attemptsEndedWithin(24*time.Hour, false) >= maxLossesPerDay
}

func (a *application) attemptsEndedWithin(period time.Duration, ownFault bool) (count int32) {
	for _, attempt := range a.record.Attempts {
		if attempt.Exit != nil && failed(attempt) == ownFault && a.cluster.since(attempt.EndedMs) < period {
			count++
		}
	}
	return count
}
