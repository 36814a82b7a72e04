package yarnimport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/rm/scheduler"
)

type fairFile struct {
	*Result
	// defaults are the settings of every queue that lacks its own.
	defaults scheduler.QueueConfig
}

func isQueue(e element) bool { return e.tag() == "queue" || e.tag() == "pool" }

func importFair(document element, result *Result) {
	f := &fairFile{Result: result}
	var root scheduler.QueueConfig
	top := element{}
	for _, e := range document.Children {
		switch {
		case isQueue(e) && e.attr("name") == scheduler.Root:
			top.Children = append(top.Children, e.Children...)
		case isQueue(e):
			top.Children = append(top.Children, e)
		case e.tag() == "user":
			for _, setting := range e.Children {
				reason := errNoSuchSetting
				if setting.tag() == "maxRunningApps" {
					reason = setUserLimit(&root, e.attr("name"), setting.Text)
				}
				f.skip(fmt.Sprintf("user %s: %s", e.attr("name"), setting.tag()), setting.Text, reason)
			}
		case e.tag() != "queuePlacementPolicy":
			f.skip(e.tag(), e.Text, f.takeDefault(e, &root))
		}
	}
	f.takeQueue(scheduler.Root, top, root)
	if _, ok := f.Config.Queues[scheduler.DefaultQueue]; !ok { // the fair scheduler always has it
		f.Config.Queues[scheduler.DefaultQueue] = f.defaults
	}
	f.takePlacement(document.child("queuePlacementPolicy"))
	f.dropImpossibleGuarantees()
}

func (f *fairFile) takeDefault(e element, root *scheduler.QueueConfig) error {
	switch e.tag() {
	case "userMaxAppsDefault":
		return setLimit(&root.UserMaxRunningApps, e.Text)
	case "queueMaxAppsDefault":
		return setLimit(&f.defaults.MaxRunningApps, e.Text)
	case "queueMaxResourcesDefault":
		return setCap(&f.defaults.Max, e.Text)
	case "queueMaxAMShareDefault":
		return setMasterShare(&f.defaults, e.Text)
	case "defaultQueueSchedulingPolicy", "defaultQueueSchedulingMode":
		return setOrder(&f.defaults, e.Text)
	}
	return whyNotInFair(e.tag())
}

func whyNotInFair(tag string) error {
	if strings.Contains(tag, "Preemption") {
		return errPreemption
	}
	return errNoSuchSetting
}

func (f *fairFile) takeQueue(path string, e element, q scheduler.QueueConfig) {
	parent := slices.ContainsFunc(e.Children, isQueue) || e.attr("type") == "parent"
	if parent {
		q.MasterShare, q.Order = 0, ""
	}
	if e.attr("type") == "parent" {
		q.Template = new(f.defaults)
	}
	for _, setting := range e.Children {
		if isQueue(setting) {
			f.takeQueue(childPath(path, setting.attr("name")), setting, f.defaults)
		} else {
			f.skip(fmt.Sprintf("queue %s: %s", path, setting.tag()), setting.Text, f.takeSetting(path, setting, &q))
		}
	}
	if parent {
		q.Order = "" // there it orders queues, and bobbin's would be inherited by the leaves
	}
	f.Config.Queues[path] = q
}

func (f *fairFile) takeSetting(path string, e element, q *scheduler.QueueConfig) (err error) {
	if path == scheduler.Root && slices.Contains([]string{"minResources", "maxResources", "weight"}, e.tag()) {
		return errors.New("root is always the whole cluster")
	}
	switch e.tag() {
	case "minResources":
		q.Guaranteed, err = parseResources(e.Text)
	case "maxResources":
		err = setCap(&q.Max, e.Text)
	case "maxChildResources":
		q.Template = new(f.defaults)
		err = setCap(&q.Template.Max, e.Text)
	case "weight":
		if q.Weight, err = parseNumber(e.Text); err == nil && q.Weight == 0 {
			q.Weight, err = 0.001, errors.New("carried over as 0.001, since a weight must be above 0")
		}
	case "maxRunningApps":
		err = setLimit(&q.MaxRunningApps, e.Text)
	case "maxAMShare":
		err = setMasterShare(q, e.Text)
	case "schedulingPolicy", "schedulingMode":
		err = setOrder(q, e.Text)
	case "aclSubmitApps":
		q.Submit = parseACL(e.Text)
	case "aclAdministerApps":
		err = setAdmin(q, e.Text)
	case "allowPreemptionFrom":
		var allowed bool
		if allowed, err = parseBool(e.Text); err == nil && !allowed {
			q.Preemptible = &allowed
		}
	default:
		err = whyNotInFair(e.tag())
	}
	return err
}

// dropImpossibleGuarantees deals with what the fair scheduler lets pass: minimums that a queue or its parent can't hold.
func (f *fairFile) dropImpossibleGuarantees() {
	if f.Config.Check() == nil {
		return // What follows checks it all again for each queue.
	}
	wanted := maps.Clone(f.Config.Queues)
	bare := scheduler.Config{Queues: f.Config.Queues}
	for path, q := range wanted {
		q.Guaranteed = scheduler.Share{}
		bare.Queues[path] = q
	}
	if bare.Check() != nil {
		return // Read reports that
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(wanted))) { // children first
		if wanted[path].Guaranteed.IsZero() {
			continue
		}
		without := bare.Queues[path]
		bare.Queues[path] = wanted[path]
		if err := bare.Check(); err != nil {
			bare.Queues[path] = without
			f.skip(fmt.Sprintf("queue %s: minResources", path), wanted[path].Guaranteed.String(), err)
		}
	}
}

func (f *fairFile) takePlacement(policy element) {
	asked := false // whether a rule before has honoured the queue that an application names
	for _, e := range policy.Children {
		name, create := e.attr("name"), !strings.EqualFold(e.attr("create"), "false")
		note := func(reason error) { f.skip("placement rule "+name, "", reason) }
		switch path := rulePath(e); {
		case name == "specified":
			if asked = true; create {
				note(errors.New("carried over, but naming a queue that doesn't exist is refused and doesn't create it"))
			}
		case name == "reject":
			note(errors.New("what no rule places goes to the default queue; stop or remove that one to refuse it"))
		case path == "":
			note(errNoSuchSetting)
		default:
			_, exists := f.Config.Queues[path]
			rule := scheduler.Rule{Queue: path, Create: create && !exists && name != "secondaryGroupExistingQueue", Override: !asked}
			f.Config.Placement = append(f.Config.Placement, rule)
			if rule.Create {
				f.allowOnDemand(scheduler.ParentPath(path))
			}
			if strings.Contains(path, "{group}") {
				note(errGroupsAlike)
			}
		}
	}
}

// allowOnDemand gives the queues made under a parent the file's defaults.
func (f *fairFile) allowOnDemand(parent string) {
	if q, ok := f.Config.Queues[parent]; ok && q.Template == nil {
		q.Template = new(f.defaults)
		f.Config.Queues[parent] = q
	}
}

func rulePath(rule element) string {
	switch rule.attr("name") {
	case "user":
		return "{user}"
	case "primaryGroup", "secondaryGroupExistingQueue":
		return "{group}"
	case "default":
		return scheduler.CleanPath(cmp.Or(rule.attr("queue"), scheduler.DefaultQueue))
	case "nestedUserQueue":
		if parent := rulePath(rule.child("rule")); parent != "" {
			return parent + ".{user}"
		}
	}
	return ""
}
