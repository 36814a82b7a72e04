package yarnimport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const capacityPrefix = "yarn.scheduler.capacity."

type capacityFile struct {
	*properties
	// keys are those of the capacity scheduler, sorted.
	keys []string
	// dominant says that YARN counts more than memory.
	dominant bool
	// flexible has the parents that make queues by auto-queue-creation-v2.
	flexible map[string]bool
	// labelled says that some queue has a setting for labels.
	labelled bool
}

// capacityQueue is a queue, or the template for those made under one, as it is read.
type capacityQueue struct {
	scheduler.QueueConfig
	name string
	// prefixes begin its keys, the one that counts most first.
	prefixes       []string
	leaf, template bool
	// flexible marks a template of auto-queue-creation-v2, which has other defaults.
	flexible bool
	inheritance
}

// inheritance is what a queue's settings come to, as far as those below it depend on that.
type inheritance struct {
	// guarantee and most are parts of the cluster. guarantee is zero for a queue with no capacity on unlabelled nodes.
	guarantee, most scheduler.Share
	// shut says that its maximum-capacity on unlabelled nodes is zero.
	shut bool
	// lifetime is that of an application that asks for none.
	lifetime conf.Duration
	// accessible is nil for any label. partitions has its part of each one that it can run in.
	accessible   []string
	defaultLabel string
	partitions   map[string]float64
}

func importCapacity(text []byte, dirs []string, result *Result) (err error) {
	f := &capacityFile{flexible: map[string]bool{}}
	var own site.Configuration
	if err := own.Add(text, dirs...); err != nil {
		return err
	}
	if f.properties, err = readProperties(text, dirs, result); err != nil {
		return err
	}
	if strings.TrimSpace(own.Values()[capacityPrefix+"root.queues"]) == "" && own.Values()[capacityPrefix+"root."+flexibleKey+"enabled"] == "" {
		return errors.New("it doesn't set " + capacityPrefix + "root.queues; give capacity-scheduler.xml, not yarn-site.xml")
	}
	f.keys = slices.DeleteFunc(slices.Sorted(maps.Keys(f.values)), func(key string) bool { return !strings.HasPrefix(key, capacityPrefix) })
	increment := f.takeCalculator()
	root := &capacityQueue{name: scheduler.Root, prefixes: []string{keyOf(scheduler.Root)}}
	root.guarantee, root.most = wholeCluster, wholeCluster
	if root.partitions, err = f.findPartitions(); err != nil {
		return err
	}
	if err := f.takeQueue(root); err != nil {
		return err
	}
	f.takeClusterSettings("capacity.CapacityScheduler", increment)
	f.refuseUnless("yarn.scheduler.configuration.store.class", "file,memory",
		"the queues in force are in that store; import what `yarn schedulerconf -getConf` prints, with a copy of yarn-site.xml that lacks this setting")
	f.takeUserLimits()
	f.takeMappings()
	for _, key := range f.keys {
		if !f.taken[key] {
			f.report(key, f.values[key], cmp.Or(f.limitsOneMadeQueue(key), whyNotCarried(strings.TrimPrefix(key, capacityPrefix), strings.TrimSpace(f.values[key]))))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(own.Values())) {
		if !f.taken[key] && !strings.HasPrefix(key, capacityPrefix) && !own.IsVariable(key) {
			f.report(key, f.values[key], dropped("it is not a setting of the capacity scheduler"))
		}
	}
	return nil
}

// takeCalculator returns the increment of sizes, which here is the minimum.
func (f *capacityFile) takeCalculator() vector {
	const key = capacityPrefix + "resource-calculator"
	increment := f.minimumAllocation()
	f.taken[key], f.dominant = true, strings.HasSuffix(strings.TrimSpace(f.values[key]), "DominantResourceCalculator")
	if !f.dominant {
		delete(increment, coresKey)
		f.report(key, f.values[key], approximated("cores count too, as with the DominantResourceCalculator, in all but userMax"))
	}
	return increment
}

func keyOf(path string) string {
	if path == scheduler.Root {
		return capacityPrefix + "root."
	}
	return capacityPrefix + "root." + path + "."
}

// setting takes the first of a queue's keys for a setting that is set.
func (f *capacityFile) setting(q *capacityQueue, name string, use func(text string) error) bool {
	return slices.ContainsFunc(q.prefixes, func(prefix string) bool { return f.take(prefix+name, use) })
}

// keysUnder returns the keys that start with a prefix.
func (f *capacityFile) keysUnder(prefix string) []string {
	from, _ := slices.BinarySearch(f.keys, prefix)
	to, _ := slices.BinarySearch(f.keys, prefix+"\xff")
	return f.keys[from:to]
}

// takeQueue imports a queue whose guarantee is known, and those below it.
func (f *capacityFile) takeQueue(q *capacityQueue) error {
	var names []string
	f.setting(q, "queues", func(text string) error {
		names = conf.CommaList(text)
		return nil
	})
	template := f.templateOf(q)
	q.leaf = len(names) == 0 && template == nil && q.name != scheduler.Root
	f.takeSettings(q)
	if template != nil {
		f.takeTemplate(q, template)
	}
	f.Config.Queues[q.name] = q.QueueConfig

	var children []*capacityQueue
	for _, name := range names {
		path, err := f.childPath(q.name, name)
		if err != nil {
			return err
		}
		f.Config.Queues[path] = scheduler.QueueConfig{}
		children = append(children, &capacityQueue{name: path, prefixes: []string{keyOf(path)}, inheritance: q.inheritance})
	}
	if err := f.takeCapacities(q, children); err != nil {
		return err
	}
	for _, child := range children {
		if err := f.takeQueue(child); err != nil {
			return err
		}
	}
	return nil
}

const flexibleKey = "auto-queue-creation-v2."

// templateOf returns nil unless queues are made on demand under the parent.
func (f *capacityFile) templateOf(parent *capacityQueue) *capacityQueue {
	key, template := keyOf(parent.name), &capacityQueue{name: parent.name + ".*", leaf: true, template: true}
	if f.flag(key+"auto-create-child-queue.enabled", false) {
		template.prefixes = []string{key + "leaf-queue-template."}
		return template
	} else if !f.flag(key+flexibleKey+"enabled", false) {
		return nil
	}
	template.flexible, f.flexible[parent.name] = true, true
	for _, kind := range []string{"leaf-template.", "template."} {
		template.prefixes = append(template.prefixes, key+flexibleKey+kind)
		// Stars may stand for the last names of the parent's path.
		for at, stars := parent.name, "*."; at != scheduler.Root; at, stars = scheduler.ParentPath(at), stars+"*." {
			template.prefixes = append(template.prefixes, keyOf(scheduler.ParentPath(at))+stars+flexibleKey+kind)
		}
	}
	return template
}

func (f *capacityFile) takeTemplate(parent, template *capacityQueue) {
	template.inheritance = parent.inheritance
	if !template.flexible { // There, weights are parts of a sum that changes as queues come and go, so they guarantee nothing.
		f.report("queue "+template.name, "", f.takeCapacities(parent, []*capacityQueue{template}))
	} else {
		f.setting(template, "capacity", func(text string) error {
			capacity, err := f.parseCapacity(text)
			if template.Weight = weightOf(capacity); capacity.closed() {
				template.guarantee = scheduler.Share{}
			}
			return err
		})
	}
	f.takeSettings(template)
	if template.Guaranteed.Percent > template.Max.Percent && template.Max.Percent > 0 {
		template.Guaranteed = scheduler.Share{Percent: template.Max.Percent}
	}
	parent.Template = &template.QueueConfig

	limitQueues := func(most int) error {
		if most <= 0 {
			return stop(parent.Template)
		}
		parent.MaxApps = least(parent.MaxApps, most)
		return approximated("the number of queues isn't limited, so that of their applications is, to %d", most)
	}
	for _, key := range []string{flexibleKey + "max-queues", "auto-create-child-queue.max-queues"} {
		f.setting(parent, key, func(text string) error {
			most, err := parseCount(text)
			return cmp.Or(err, limitQueues(most))
		})
	}
	f.setting(parent, "auto-create-child-queue.fail-on-exceeding-parent-capacity", func(text string) error {
		on, err := parseBool(text)
		if whole, part := parent.guarantee, template.Guaranteed; on && part.Percent > 0 {
			return limitQueues(int(whole.Percent / part.Percent))
		} else if on && part.Amount.MemoryMiB > 0 {
			return limitQueues(max(int(whole.Amount.MemoryMiB/part.Amount.MemoryMiB), 1))
		}
		return err
	})
}

func (f *capacityFile) takeUserLimits() {
	const prefix, suffix = capacityPrefix + "user.", "max-parallel-apps"
	limits := userLimits{}
	for _, key := range f.keysUnder(prefix) {
		if user, isLimit := strings.CutSuffix(key[len(prefix):], suffix); isLimit {
			f.take(key, func(text string) error { return limits.set(strings.TrimSuffix(user, "."), text) })
		}
	}
	limits.apply(&f.Config)
}

// A queue's path comes before each of these settings.
var limitOfQueue = regexp.MustCompile(`^root\.([^*]+?)\.(?:state$|acl_|maximum-|max-parallel-apps|user-limit-factor|` + labelsKey + `|default-node-label)`)

// limitsOneMadeQueue refuses a limit on a queue that isn't listed, which YARN heeds when it makes that queue.
func (f *capacityFile) limitsOneMadeQueue(key string) error {
	match := limitOfQueue.FindStringSubmatch(strings.TrimPrefix(key, capacityPrefix))
	if match == nil || strings.Contains(match[1], "template") || strings.HasPrefix(match[1], labelsKey) {
		return nil
	}
	for at := match[1]; ; at = scheduler.ParentPath(at) {
		if _, listed := f.Config.Queues[at]; listed && at != match[1] && f.flexible[at] {
			return fmt.Errorf("it is for one queue that is made on demand; list that queue under %squeues", keyOf(at))
		} else if listed || at == scheduler.Root {
			return nil
		}
	}
}

// whyNotCarried explains a property that nothing took. It returns nil for one that says what bobbin does anyway.
func whyNotCarried(key, value string) error {
	has := func(part string) bool { return strings.Contains(key, part) }
	switch {
	case key == "root.capacity", key == "legacy-queue-mode.enabled", has("allow-zero-capacity-sum"), value == "":
		return nil
	case has("locality"):
		return dropped("asks never wait for a closer node")
	case has("preemption"):
		return errPreemption
	case has("reserva"):
		return errReservations
	case has("priority"):
		return dropped("only applications have priorities, and each has the one that it asks for")
	case has("per-node-heartbeat"), has("schedule-asynchronously"):
		return dropped("scheduling doesn't follow heartbeats")
	case has("multi-node"):
		return dropped("containers are always spread over the nodes")
	case has("queue-auto-removal"), has("queue-expiration-time"):
		return dropped("a queue that was made on demand goes when it is empty")
	case strings.HasPrefix(key, "root."):
		return dropped("there is no such queue, or the setting has no effect on it")
	}
	return errNoSuchSetting
}
