package yarnimport

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// takeSettings reads all of a queue but its capacity and its children.
func (f *capacityFile) takeSettings(q *capacityQueue) {
	config := &q.QueueConfig
	f.setting(q, "state", func(text string) error {
		state := strings.ToUpper(strings.TrimSpace(text))
		if q.Stopped = state == "STOPPED"; !q.Stopped && state != "RUNNING" {
			return errors.New("it is neither RUNNING nor STOPPED")
		}
		return nil
	})
	f.setting(q, "acl_submit_applications", func(text string) error { return setACL(&q.Submit, text) })
	f.setting(q, "acl_administer_queue", func(text string) error { return setAdmin(config, text) })
	f.setting(q, "acl_application_max_priority", func(text string) error { return setMaxPriority(config, text) })
	f.setting(q, "ordering-policy", func(text string) error { return setOrder(config, text) })
	f.setting(q, "disable_preemption", func(text string) error {
		off, err := parseBool(text)
		q.Preemptible = new(!off)
		return err
	})
	f.settingOrGlobal(q, "max-parallel-apps", func(text string) error { return setMaxRunning(config, text) })
	if q.leaf {
		q.MasterShare = masterShareOf(f.leafNumber(q, "maximum-am-resource-percent", 0.1, 1))
	}
	f.takeMaximumCapacity(q)
	f.takeMaxContainer(q)
	f.takeLifetimes(q)
	f.takeLabels(q)
	idle := f.takeApplicationLimits(q, f.takeUserLimit(q))
	if q.leaf {
		f.confine(q, idle || q.shut)
	}
}

// settingOrGlobal is setting, for one that has a default under the same name.
func (f *capacityFile) settingOrGlobal(q *capacityQueue, name string, use func(text string) error) bool {
	f.taken[capacityPrefix+name] = true
	return f.setting(q, name, use) || f.take(capacityPrefix+name, use)
}

// leafNumber reads a setting that YARN heeds only on a leaf. Flexible templates have defaults of their own.
func (f *capacityFile) leafNumber(q *capacityQueue, name string, n, ifFlexible float64) float64 {
	read := func(text string) (err error) {
		n, err = parseNumber(text)
		return err
	}
	if q.flexible {
		n = ifFlexible
		f.setting(q, name, read)
	} else if !f.settingOrGlobal(q, name, read) && n != ifFlexible {
		f.report(capacityPrefix+name, "", carried("YARN's default of %v holds for the queues that don't set it", n))
	}
	return n
}

// takeUserLimit returns the part of a leaf's applications that one user may have.
func (f *capacityFile) takeUserLimit(q *capacityQueue) (part float64) {
	if part = 1; q.leaf {
		floor, factor := f.leafNumber(q, "minimum-user-limit-percent", 100, 100), f.leafNumber(q, "user-limit-factor", 1, -1)
		if floor < 100 {
			q.Order = scheduler.Fair
			f.report("the minimum-user-limit-percent of queue "+q.name, "", approximated("the queue is fair, so its users share it evenly"))
		}
		if factor != -1 {
			part = min(floor/100*factor, 1)
		}
		if factor != -1 && q.UserMax.IsZero() { // A limit of zero may have set it.
			q.UserMax = f.userMax(times(q.guarantee, min(factor, 1e4)))
			q.SoftUserMax = !q.UserMax.IsZero()
		}
		if q.flexible && factor != -1 {
			f.report("the user-limit-factor of queue "+q.name, "", approximated("it multiplies the parent's guarantee, as the queue has none"))
		}
	}
	for _, prefix := range q.prefixes {
		for _, key := range f.keysUnder(prefix + "user-settings.") {
			if user, ok := strings.CutSuffix(strings.TrimPrefix(key, prefix+"user-settings."), ".weight"); ok {
				f.take(key, func(text string) error { return setUserWeight(q, user, text) })
			}
		}
	}
	return part
}

// userMax leaves out what YARN doesn't count. A user of a small queue might otherwise have no core beside their app master's.
func (f *capacityFile) userMax(most scheduler.Share) scheduler.Share {
	switch {
	case most.Percent >= 100:
		return scheduler.Share{}
	case f.dominant:
		return most
	case most.Percent > 0:
		return scheduler.Share{Percents: map[string]scheduler.Percent{memoryKey: most.Percent}}
	}
	most.Amount.Cores, most.Amount.Named = 0, nil
	return most
}

func setUserWeight(q *capacityQueue, user, text string) error {
	n, err := parseNumber(text)
	if err != nil || n >= 1 {
		return cmp.Or(err, dropped("all users weigh the same"))
	}
	whole := q.most
	if !q.UserMax.IsZero() {
		whole = q.UserMax
	}
	q.Users = maps.Collect(maps.All(q.Users))
	q.Users[user] = scheduler.UserLimits{Max: times(whole, n)}
	return approximated("all users weigh the same, so this one is capped at %v", q.Users[user].Max)
}

// takeApplicationLimits reports whether YARN would keep the queue off unlabelled nodes for its lack of capacity.
func (f *capacityFile) takeApplicationLimits(q *capacityQueue, userPart float64) (idle bool) {
	count := func(n *int) func(string) error {
		return func(text string) (err error) {
			*n, err = parseCount(text)
			return err
		}
	}
	own, cluster, each := -1, 10_000, -1
	f.setting(q, "maximum-applications", count(&own))
	f.take(capacityPrefix+"global-queue-max-application", count(&each))
	if f.take(capacityPrefix+"maximum-applications", count(&cluster)) && q.name == scheduler.Root && own < 0 {
		own = cluster
	}
	switch {
	case own >= 0:
	case !q.leaf || q.template && each <= 0 && (!q.flexible || !q.guarantee.IsZero()):
		return false
	case each > 0:
		own = min(each, cluster)
	default: // A leaf gets the part that it has of the partition where it has most.
		part := float64(q.guarantee.Percent / 100)
		if idle = q.guarantee.IsZero(); !idle && part == 0 {
			part = 1
			f.report("the limit on applications in queues of a fixed capacity", "", approximated("each may have all %d, as the cluster's size isn't known", cluster))
		}
		if own = int(slices.Max(append(slices.Collect(maps.Values(q.partitions)), part))*float64(cluster) + 1e-6); idle && own == 0 {
			return true
		}
	}
	q.MaxApps = max(own, 0)
	if perUser := int(float64(own) * userPart); perUser <= 0 {
		f.report("the limit on applications in queue "+q.name, "0", stop(&q.QueueConfig))
	} else if perUser < own {
		q.UserMaxApps = perUser
	}
	return idle
}

func (f *capacityFile) takeMaxContainer(q *capacityQueue) {
	most := vector{}
	read := func(text string) (err error) {
		if most, err = parseVector(text); err == nil {
			most.orNone(f.types)
		}
		return err
	}
	if !f.setting(q, "maximum-allocation", read) {
		for _, name := range []string{"mb", "vcores"} {
			f.setting(q, "maximum-allocation-"+name, func(text string) error {
				if strings.TrimSpace(text) == "-1" {
					return nil
				}
				return most.set(name, text, false)
			})
		}
	}
	f.report("the maximum-allocation of queue "+q.name, "", most.setCap(&q.QueueConfig, &q.MaxContainer))
}

func (f *capacityFile) takeLifetimes(q *capacityQueue) {
	read := func(into *conf.Duration, outcome error) func(string) error {
		return func(text string) error {
			seconds, err := parseNumber(text)
			if seconds == 0 && err == nil {
				return approximated("a queue can't lift the limit of one above it, if there is one")
			} else if seconds <= 0 {
				return err
			}
			*into = conf.Duration(max(min(seconds, 1e9), 1) * float64(time.Second))
			return outcome
		}
	}
	f.setting(q, "maximum-application-lifetime", read(&q.MaxRunTime, nil))
	above := q.lifetime
	f.setting(q, "default-application-lifetime", read(&q.lifetime, approximated("it is the queue's maxRunTime, so no application can ask for longer")))
	if q.MaxRunTime > 0 || q.lifetime != above {
		q.MaxRunTime = least(q.MaxRunTime, q.lifetime)
	}
}

var everyonesPriority = regexp.MustCompile(`\[[^\]]*\b(?:user|group)=\*[^\]]*\bmax_priority=(\d+)`)

// setMaxPriority reads "[user=ada group=ops max_priority=8][user=* max_priority=2]", which also keeps out whoever is in no entry.
func setMaxPriority(q *scheduler.QueueConfig, text string) error {
	match := everyonesPriority.FindStringSubmatch(text)
	if !strings.Contains(text, "[") {
		return nil
	} else if match == nil {
		return errors.New("it keeps other users out, and bobbin's priorities have no access lists; write it as submit and maxPriority")
	}
	n, err := parseCount(match[1])
	q.MaxPriority = new(int32(n))
	return cmp.Or(err, approximated("the highest priority is %d for all users", n))
}
