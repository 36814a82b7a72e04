package yarnimport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	capacityPrefix = "yarn.scheduler.capacity."
	// Percentages may pass 100 by this much, as three of 33.34 do.
	roundingSlack = 0.05
)

// capacityFile holds the properties that have not been taken yet, without their prefix.
type capacityFile struct {
	*Result
	left map[string]string
	// defaults are the settings for every queue that lacks its own.
	defaults scheduler.QueueConfig
}

func importCapacity(text []byte, dirs []string, result *Result) error {
	var file site.Configuration
	if err := file.Add(text, dirs...); err != nil {
		return err
	}
	f, values := &capacityFile{Result: result, left: map[string]string{}}, file.Values()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if key, ours := strings.CutPrefix(name, capacityPrefix); ours && values[name] != "" {
			f.left[key] = values[name]
		} else if !ours && !file.IsVariable(name) {
			f.skip(name, values[name], errors.New("it is not a setting of the capacity scheduler"))
		}
	}
	if strings.TrimSpace(f.left["root.queues"]) == "" {
		return errors.New("it doesn't set " + capacityPrefix + "root.queues; give capacity-scheduler.xml, not yarn-site.xml")
	}
	f.take("maximum-am-resource-percent", func(text string) error { return setMasterShare(&f.defaults, text) })
	f.take("max-parallel-apps", func(text string) error { return setLimit(&f.defaults.MaxRunningApps, text) })
	if err := f.takeQueue(scheduler.Root, scheduler.QueueConfig{}, wholeCluster, wholeCluster); err != nil {
		return err
	}
	f.takeClusterLimits()
	f.takeMappings()
	for _, key := range slices.Sorted(maps.Keys(f.left)) {
		f.skip(capacityPrefix+key, f.left[key], whyNotCarried(key, strings.TrimSpace(f.left[key])))
	}
	return nil
}

// take hands a property to use, if it is set, and notes it as skipped if use returns a reason.
func (f *capacityFile) take(key string, use func(text string) error) {
	if text, ok := f.left[key]; ok {
		delete(f.left, key)
		f.skip(capacityPrefix+key, text, use(text))
	}
}

func (f *capacityFile) flag(key string) (on bool) {
	f.take(key, func(text string) (err error) {
		on, err = parseBool(text)
		return err
	})
	return on
}

func keyOf(path string) string {
	if path == scheduler.Root {
		return "root."
	}
	return "root." + path + "."
}

// takeQueue imports a queue whose guarantee and cap are known, as parts of the cluster, and those below it.
func (f *capacityFile) takeQueue(path string, q scheduler.QueueConfig, guarantee, most scheduler.Share) error {
	key := keyOf(path)
	var names []string
	f.take(key+"queues", func(text string) error {
		names = conf.CommaList(text)
		return nil
	})
	if path != scheduler.Root {
		q.MaxRunningApps = f.defaults.MaxRunningApps
	}
	q.Template = f.takeTemplate(key, guarantee, most)
	if len(names) == 0 && q.Template == nil {
		q.MasterShare = f.defaults.MasterShare
	}
	f.takeSettings(key, &q)
	f.Config.Queues[path] = q

	var percents, weights float64
	weighted := map[string]bool{}
	for _, name := range names {
		text := strings.TrimSpace(f.left[key+name+".capacity"])
		n, _ := parseNumber(strings.TrimRight(text, "w%"))
		if weighted[name] = strings.HasSuffix(text, "w"); weighted[name] {
			weights += n
		} else {
			percents += n
		}
	}
	if percents > 100+roundingSlack {
		return fmt.Errorf("the capacities of the queues under %s add up to %.6g%%; lower them to 100%%, or write them as weights, such as 60w",
			strings.TrimSuffix(key, "."), percents)
	}
	for _, name := range names {
		whole := max(percents, 100)
		if weighted[name] {
			whole = weights * 100 / max(100-percents, 0) // Weights share what the percentages leave, which may be nothing.
		}
		sub, subMost := f.takeShares(key+name+".", guarantee, most, whole)
		if err := f.takeQueue(childPath(path, name), sub, sub.Guaranteed, subMost); err != nil {
			return err
		}
	}
	return nil
}

// takeShares reads capacity and maximum-capacity, which are parts of the parent's unless they are amounts.
func (f *capacityFile) takeShares(key string, guarantee, most scheduler.Share, whole float64) (scheduler.QueueConfig, scheduler.Share) {
	var q scheduler.QueueConfig
	f.take(key+"capacity", func(text string) (err error) {
		if text = strings.TrimSpace(text); strings.HasPrefix(text, "[") {
			q.Guaranteed, err = parseResources(text)
			return err
		}
		// YARN lends idle room in proportion to capacity.
		if q.Weight, err = parseNumber(strings.TrimRight(text, "w%")); q.Weight > 0 && whole > 0 {
			q.Guaranteed = times(guarantee, q.Weight/whole)
		}
		return err
	})
	f.take(key+"maximum-capacity", func(text string) error {
		if strings.Contains(text, "[") {
			return setCap(&q.Max, text)
		}
		n, err := parseNumber(strings.TrimSuffix(strings.TrimSpace(text), "%"))
		if err == nil && n == 0 {
			return errZeroCap
		}
		if n > 0 && n < 100 {
			q.Max = times(most, n/100)
		}
		return err
	})
	if !q.Max.IsZero() {
		most = q.Max
	}
	return q, most
}

func (f *capacityFile) takeTemplate(key string, guarantee, most scheduler.Share) *scheduler.QueueConfig {
	legacy, flexible := f.flag(key+"auto-create-child-queue.enabled"), f.flag(key+"auto-queue-creation-v2.enabled")
	if !legacy && !flexible {
		return nil
	}
	key, whole := key+"leaf-queue-template.", 100.0
	if flexible {
		// Weights there are parts of a sum that changes as queues come and go, so they guarantee nothing.
		base := strings.TrimSuffix(key, "leaf-queue-template.") + "auto-queue-creation-v2."
		key, whole = base+"template.", 0
		for name, value := range maps.Clone(f.left) {
			if setting, ok := strings.CutPrefix(name, base+"leaf-template."); ok {
				delete(f.left, name)
				f.left[key+setting] = value
			}
		}
	}
	template, _ := f.takeShares(key, guarantee, most, whole)
	template.MasterShare, template.MaxRunningApps = f.defaults.MasterShare, f.defaults.MaxRunningApps
	f.takeSettings(key, &template)
	return &template
}

func (f *capacityFile) takeSettings(key string, q *scheduler.QueueConfig) {
	f.take(key+"state", func(text string) error {
		state := strings.ToUpper(strings.TrimSpace(text))
		if q.Stopped = state == "STOPPED"; !q.Stopped && state != "RUNNING" {
			return errors.New("it is neither RUNNING nor STOPPED")
		}
		return nil
	})
	f.take(key+"acl_submit_applications", func(text string) error {
		q.Submit = parseACL(text)
		return nil
	})
	f.take(key+"acl_administer_queue", func(text string) error { return setAdmin(q, text) })
	f.take(key+"ordering-policy", func(text string) error { return setOrder(q, text) })
	f.take(key+"maximum-applications", func(text string) error { return setLimit(&q.MaxApps, text) })
	f.take(key+"max-parallel-apps", func(text string) error { return setLimit(&q.MaxRunningApps, text) })
	f.take(key+"maximum-am-resource-percent", func(text string) error { return setMasterShare(q, text) })
	f.take(key+"disable_preemption", func(text string) error {
		off, err := parseBool(text)
		if err == nil {
			q.Preemptible = new(!off)
		}
		return err
	})
	f.take(key+"maximum-application-lifetime", func(text string) error {
		seconds, err := parseNumber(text)
		if seconds > 0 && seconds < 1e9 {
			q.MaxRunTime = conf.Duration(seconds * float64(time.Second))
		}
		return err
	})
	f.take(key+"user-limit-factor", func(text string) error {
		factor, err := parseNumber(text)
		if factor > 0 && q.Guaranteed.IsZero() {
			return errors.New("it multiplies the queue's guarantee, and there is none; set userMax")
		}
		if factor > 0 {
			q.UserMax = asCap(times(q.Guaranteed, min(factor, 1e4)))
		}
		return err
	})
}

func setOrder(q *scheduler.QueueConfig, text string) error {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "fifo", "fifo-with-partitions", "fifo-for-pending-apps":
		q.Order = scheduler.FIFO
	case "fair", "drf":
		q.Order = scheduler.Fair
	case "utilization": // how sibling queues are always ordered
	default:
		return errors.New("the order is fair or fifo, and only applications have priorities")
	}
	return nil
}

func (f *capacityFile) takeClusterLimits() {
	root := f.Config.Queues[scheduler.Root]
	f.take("maximum-applications", func(text string) error { return setLimit(&root.MaxApps, text) })
	f.take("user.max-parallel-apps", func(text string) error { return setLimit(&root.UserMaxRunningApps, text) })
	for _, key := range slices.Sorted(maps.Keys(f.left)) {
		rest, isUser := strings.CutPrefix(key, "user.")
		if user, isLimit := strings.CutSuffix(rest, ".max-parallel-apps"); isUser && isLimit {
			f.take(key, func(text string) error { return setUserLimit(&root, user, text) })
		}
	}
	f.Config.Queues[scheduler.Root] = root
}

func setUserLimit(q *scheduler.QueueConfig, user, text string) error {
	var limits scheduler.UserLimits
	if err := setLimit(&limits.MaxRunningApps, text); err != nil {
		return err
	}
	if q.Users == nil {
		q.Users = map[string]scheduler.UserLimits{}
	}
	limits.MaxRunningApps = cmp.Or(limits.MaxRunningApps, 1<<31-1) // zero would fall back to everyone's limit
	q.Users[user] = limits
	return nil
}

// whyNotCarried explains a property that nothing took. It returns nil for one that says what bobbin does anyway.
func whyNotCarried(key, value string) error {
	has := func(part string) bool { return strings.Contains(key, part) }
	switch {
	case key == "root.capacity", key == "root.maximum-capacity", strings.HasSuffix(value, "DominantResourceCalculator"),
		has("default-application-lifetime") && value == "-1":
		return nil
	case has("resource-calculator"):
		return errors.New("cores always count, as with the DominantResourceCalculator")
	case has("node-label"):
		return errors.New("queues have no shares of labelled nodes; any ask may name labels, and exclusive nodes take only those that do")
	case has("locality"):
		return errors.New("asks never wait for a closer node")
	case has("minimum-user-limit-percent"), has("user-settings"):
		return errors.New("a fair queue's users always share it evenly; userMax caps them")
	case has("preemption"):
		return errPreemption
	case has("maximum-allocation"):
		return errors.New("a container's size is limited only by the nodes and the queue's max")
	case has("mapping-rule"):
		return errors.New("JSON mapping rules are not read; write them under placement")
	case has("per-node-heartbeat"), has("schedule-asynchronously"):
		return errors.New("scheduling doesn't follow heartbeats")
	}
	return errNoSuchSetting
}
