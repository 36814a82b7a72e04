package store

import (
	"strings"

	pb "github.com/bobbin/bobbin/proto"
)

const usagePrefix = statePrefix + "usage/"

// PutUsage stores what one user's forgotten applications used of one queue in one month.
func PutUsage(usage *pb.Usage) Change {
	return put(usagePrefix+strings.Join([]string{usage.Month, usage.User, usage.Queue}, " "), usage)
}
