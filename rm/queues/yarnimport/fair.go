package yarnimport

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/rm/scheduler"
)

type fairFile struct {
	*properties
	// defaults are the settings of every queue that lacks its own, root too, by the tag that they have in a queue.
	defaults map[string]element
	// templates are for the queues made under each parent. They are set only if a rule makes any.
	templates map[string]*scheduler.QueueConfig
}

var defaultFor = map[string]string{
	"queueMaxAppsDefault": "maxRunningApps", "queueMaxResourcesDefault": "maxResources", "queueMaxAMShareDefault": "maxAMShare",
	"defaultQueueSchedulingPolicy": "schedulingPolicy", "defaultQueueSchedulingMode": "schedulingPolicy",
}

func isQueue(e element) bool { return e.tag() == "queue" || e.tag() == "pool" }

func importFair(document element, dirs []string, result *Result) (err error) {
	f := &fairFile{defaults: map[string]element{}, templates: map[string]*scheduler.QueueConfig{}}
	if f.properties, err = readProperties(nil, dirs, result); err != nil {
		return err
	}
	var root element
	users := userLimits{}
	for _, e := range document.Children {
		switch name := e.attr("name"); {
		case isQueue(e) && name == scheduler.Root:
			root.Children = append(root.Children, e.Children...)
		case isQueue(e):
			root.Children = append(root.Children, e)
		case e.tag() == "user":
			for _, setting := range e.Children {
				outcome := whyNotInFair(setting.tag())
				if setting.tag() == "maxRunningApps" && name != "" {
					outcome = users.set(name, setting.Text)
				}
				f.report(fmt.Sprintf("user %s: %s", name, setting.tag()), setting.Text, outcome)
			}
		case e.tag() == "userMaxAppsDefault":
			f.report(e.tag(), e.Text, users.set("", e.Text))
		case defaultFor[e.tag()] != "":
			f.defaults[defaultFor[e.tag()]] = e
		case e.tag() != "queuePlacementPolicy":
			f.report(e.tag(), e.Text, whyNotInFair(e.tag()))
		}
	}
	if err := f.takeQueue(scheduler.Root, root); err != nil {
		return err
	}
	f.takeClusterSettings("fair.FairScheduler", f.size("increment-allocation", 1024, 1))
	users.apply(&f.Config)
	f.takePlacement(document.child("queuePlacementPolicy"))
	return nil
}

func whyNotInFair(tag string) error {
	switch {
	case tag == "include":
		return errors.New("includes are not read here; put what it includes in its place")
	case strings.Contains(tag, "Preemption"):
		return errPreemption
	case strings.Contains(strings.ToLower(tag), "reservation"):
		return errReservations
	}
	return errNoSuchSetting
}

func (f *fairFile) takeQueue(path string, e element) error {
	settings, children := map[string]element{}, map[string]element{}
	for _, child := range e.Children {
		if name := child.attr("name"); isQueue(child) { // One that is there twice has the settings of both.
			children[name] = element{Attrs: append(children[name].Attrs, child.Attrs...), Children: append(children[name].Children, child.Children...)}
		} else {
			settings[strings.Replace(child.tag(), "schedulingMode", "schedulingPolicy", 1)] = child
		}
	}
	parent := len(children) > 0 || e.attr("type") == "parent" || path == scheduler.Root
	ofChildren := map[string]element{}
	if most, set := settings["maxChildResources"]; set && parent {
		ofChildren["maxResources"] = most
		delete(settings, "maxChildResources")
	}
	q := f.takeSettings(path, settings, parent)
	if parent {
		if f.templates[path] = new(f.takeSettings(path, ofChildren, false)); len(children) == 0 {
			q.Template = f.templates[path] // It keeps the queue from taking applications.
		}
	}
	f.Config.Queues[path] = q
	for _, name := range slices.Sorted(maps.Keys(children)) {
		child, err := f.childPath(path, name)
		if err == nil {
			err = f.takeQueue(child, children[name])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *fairFile) takeSettings(path string, own map[string]element, parent bool) (q scheduler.QueueConfig) {
	all := maps.Clone(f.defaults)
	maps.Copy(all, own)
	for _, tag := range slices.Sorted(maps.Keys(all)) {
		where := all[tag].tag()
		if _, set := own[tag]; set {
			where = fmt.Sprintf("queue %s: %s", path, where)
		}
		switch {
		case parent && (tag == "maxAMShare" || tag == "schedulingPolicy"): // YARN has no use for the one, and orders queues by the other.
		case path == scheduler.Root && (tag == "minResources" || tag == "weight"): // It has no siblings.
		default:
			f.report(where, all[tag].Text, f.takeSetting(tag, all[tag].Text, &q))
		}
	}
	return q
}

func (f *fairFile) takeSetting(tag, text string, q *scheduler.QueueConfig) (err error) {
	switch tag {
	case "minResources":
		return setMinResources(q, text)
	case "maxResources":
		return f.setCap(q, &q.Max, text)
	case "maxContainerAllocation":
		return f.setCap(q, &q.MaxContainer, text)
	case "weight":
		if q.Weight, err = parseNumber(text); err == nil && q.Weight < leastWeight {
			q.Weight, err = leastWeight, approximated("it is %v, since a weight must be above 0", leastWeight)
		}
		return err
	case "maxRunningApps":
		return setMaxRunning(q, text)
	case "maxAMShare":
		n, err := parseNumber(text)
		if q.MasterShare = masterShareOf(n); err == nil && n <= 0 && n != -1 {
			return stop(q)
		}
		return err
	case "schedulingPolicy":
		return setOrder(q, text)
	case "aclSubmitApps":
		return setACL(&q.Submit, text)
	case "aclAdministerApps":
		return setAdmin(q, text)
	case "allowPreemptionFrom":
		allowed, err := parseBool(text)
		if !allowed {
			q.Preemptible = &allowed
		}
		return err
	}
	return whyNotInFair(tag)
}

func (f *fairFile) setCap(q *scheduler.QueueConfig, most *scheduler.Share, text string) error {
	v, err := parseVector(text)
	if err != nil {
		return err
	}
	if !strings.Contains(text, "=") { // The older form allows none of what it can't name.
		v.orNone(f.types)
	}
	return v.setCap(q, most)
}

func setMinResources(q *scheduler.QueueConfig, text string) error {
	v, err := parseVector(text)
	memory, cores := v.of(memoryKey), v.of(coresKey)
	if q.Guaranteed = v.amounts(); memory.unit != percent && cores.unit != percent {
		return err
	}
	if q.Guaranteed = (scheduler.Share{}); least(memory.n, cores.n) > 0 {
		q.Guaranteed.Percent = percentOf(least(memory.n, cores.n))
	}
	if memory != cores {
		return approximated("a guarantee is one percentage, so it is %v", q.Guaranteed)
	}
	return nil
}
