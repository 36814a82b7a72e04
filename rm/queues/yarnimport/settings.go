package yarnimport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// Here are the kinds of value that both schedulers have.

// stop stands in for a limit of zero, which bobbin doesn't have. The cap stays if the queue's own administrator starts it.
func stop(q *scheduler.QueueConfig) error {
	q.Stopped, q.SoftUserMax, q.UserMax = true, false, scheduler.Share{Amount: resource.Amount{MemoryMiB: 1}}
	return approximated("nothing can run within that limit, so the queue is stopped, with a userMax of 1 MiB")
}

// aclEntry returns the entry for a user, or for a group if prefix is @.
func aclEntry(prefix, name string) (string, error) {
	if name == "" || prefix+name == scheduler.Nobody || strings.ContainsAny(name, "*,\t\r\n") || name[0] == '@' {
		return "", fmt.Errorf("%.100q can't name a user or group in bobbin", name)
	}
	return prefix + name, nil
}

// setACL reads YARN's "user1,user2 group1,group2", which is split at its first space. A lone space is no one.
func setACL(acl *scheduler.ACL, text string) (outcome error) {
	users, groups, _ := strings.Cut(text, " ")
	if strings.TrimSpace(users) == "*" || strings.TrimSpace(groups) == "*" {
		*acl = scheduler.ACL{"*"}
		return nil
	}
	*acl = nil
	for i, names := range []string{users, groups} {
		for _, name := range conf.CommaList(names) {
			if entry, err := aclEntry([]string{"", "@"}[i], name); err != nil {
				outcome = approximated("%v, so it is left out", err)
			} else {
				*acl = append(*acl, entry)
			}
		}
	}
	if len(*acl) == 0 {
		*acl = scheduler.ACL{scheduler.Nobody}
	} else if outcome == nil && strings.Contains(users, "\n") {
		outcome = carried("as in YARN, all that follows the first space of its indentation is groups: %q", *acl)
	}
	return outcome
}

func setAdmin(q *scheduler.QueueConfig, text string) error {
	outcome := setACL(&q.Admin, text)
	switch q.Admin[0] {
	case "*":
		q.Admin, outcome = nil, errOpenAdmin
	case scheduler.Nobody:
		q.Admin = nil
	}
	return outcome
}

func parseNumber(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(text), "f"), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, errors.New("it is not a number")
	}
	return n, nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return 0, errors.New("it is not a whole number")
	}
	return int(n), nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, errors.New("it is neither true nor false")
}

// setMaxRunning reads a limit on running applications. To YARN, -1 is as closed as 0.
func setMaxRunning(q *scheduler.QueueConfig, text string) error {
	n, err := parseCount(text)
	if err == nil && n <= 0 {
		return stop(q)
	} else if n < math.MaxInt32 {
		q.MaxRunningApps = n
	}
	return err
}

// masterShareOf takes a fraction of 1; -1 is no limit.
func masterShareOf(n float64) scheduler.Percent {
	if n == -1 {
		return 100
	}
	return percentOf(n * 100)
}

func setOrder(q *scheduler.QueueConfig, text string) error {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "fifo", "fifo-with-partitions", "fifo-for-pending-apps":
		q.Order = scheduler.FIFO
	case "fair", "drf":
		q.Order = scheduler.Fair
	case "utilization": // how sibling queues are always ordered
	default:
		return dropped("the order is fair or fifo, and only applications have priorities")
	}
	return nil
}

// userLimits has how many applications each user may run in the whole cluster. The empty name stands for the rest.
type userLimits map[string]int

func (limits userLimits) set(user, text string) (err error) {
	if limits[user], err = parseCount(text); err != nil || limits[user] > 0 {
		return err
	}
	if user != "" {
		_, err = aclEntry("", user)
	}
	return cmp.Or(err, approximated("nothing can run within that limit, so a placement rule refuses those applications"))
}

// apply must come before any other placement rule is added.
func (limits userLimits) apply(config *scheduler.Config) {
	root := config.Queues[scheduler.Root]
	var barred, allowed scheduler.ACL
	for _, user := range slices.Sorted(maps.Keys(limits)) {
		entry, err := aclEntry("", user)
		switch n := limits[user]; {
		case user == "" && n > 0 && n < math.MaxInt32:
			root.UserMaxRunningApps = n
		case user == "":
		case n > 0:
			if root.Users == nil {
				root.Users = map[string]scheduler.UserLimits{}
			}
			if root.Users[user] = (scheduler.UserLimits{Max: root.Users[user].Max, MaxRunningApps: n}); err == nil {
				allowed = append(allowed, entry)
			}
		case err == nil:
			barred = append(barred, entry)
		}
	}
	config.Queues[scheduler.Root] = root
	if n, set := limits[""]; set && n <= 0 {
		config.Placement = append(config.Placement, scheduler.Rule{Except: allowed, Reject: true, Override: true})
	} else if len(barred) > 0 {
		config.Placement = append(config.Placement, scheduler.Rule{For: barred, Reject: true, Override: true})
	}
}
