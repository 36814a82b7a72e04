package yarnimport

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/rm/scheduler"
)

// anyDepth is as deep as queues nest.
const anyDepth = 16

// defaultPolicy returns the rules that hold for a file that has none.
func (f *fairFile) defaultPolicy() []element {
	rule := func(name string, create bool) element {
		return element{XMLName: xml.Name{Local: "rule"}, Attrs: []xml.Attr{
			{Name: xml.Name{Local: "name"}, Value: name}, {Name: xml.Name{Local: "create"}, Value: strconv.FormatBool(create)},
		}}
	}
	create, byUser := f.flag("yarn.scheduler.fair.allow-undeclared-pools", true), f.flag("yarn.scheduler.fair.user-as-default-queue", true)
	rules, otherwise := []element{rule("specified", create)}, "default"
	if byUser {
		rules, otherwise = append(rules, rule("user", create)), "the one named after its user"
	}
	missing := map[bool]string{true: "is made on demand", false: "is passed over, in the end for default"}[create]
	f.report("placement, from "+f.origin, "", carried("an application goes to the queue that it names, or else to %s; one that is missing %s", otherwise, missing))
	return append(rules, rule("default", true))
}

// takePlacement must come after the queues.
func (f *fairFile) takePlacement(policy element) {
	rules := slices.DeleteFunc(policy.Children, func(e element) bool { return !strings.EqualFold(e.tag(), "rule") })
	if len(rules) == 0 {
		rules = f.defaultPolicy()
	}
	override, parents := true, f.parents()
	add := func(rule scheduler.Rule) {
		rule.Override = override
		f.Config.Placement = append(f.Config.Placement, rule)
	}
	for _, e := range rules[:min(len(rules), maxRules+1)] {
		name := e.attr("name")
		if name == "reject" {
			break
		}
		rule, outcome := f.ruleOf(e, parents)
		if f.report("placement rule "+name, "", outcome); rule.Queue == "" {
			continue
		}
		if add(rule); rule.Create {
			f.allowOnDemand()
		}
		switch alone := e.child("rule").tag() == ""; {
		case name == "default":
			return
		case name == "specified" && rule.Create:
			override = false // Only those that name no queue get further.
		case rule.Create && alone:
			add(scheduler.Rule{Reject: true})
			return
		case len(parents) > 1: // YARN doesn't try the next rule if this one leads to a parent.
			add(scheduler.Rule{Queue: rule.Queue, Reject: true})
		}
	}
	add(scheduler.Rule{Reject: true})
}

func (f *fairFile) allowOnDemand() {
	for path, template := range f.templates {
		q := f.Config.Queues[path]
		q.Template = template
		f.Config.Queues[path] = q
	}
	clear(f.templates)
}

// ruleOf returns a rule with no queue for one that never applies.
func (f *fairFile) ruleOf(e element, parents map[string]bool) (rule scheduler.Rule, outcome error) {
	path, levels, err := targetOf(e)
	if inner := e.child("rule"); inner.tag() != "" && err == nil {
		var above string
		var more int
		if above, more, err = targetOf(inner); levels > 0 {
			levels += more
		}
		if _, known := f.Config.Queues[above]; !strings.Contains(above, "{") && !parents[above] && (known || more == 0) {
			return rule, cmp.Or(err, dropped("it never applies, since "+above+" is not a parent queue"))
		}
		if strings.Contains(above, "roup}") && strings.Contains(path, "roup}") {
			err = errors.New("a rule can't use two of a user's groups")
		}
		path = strings.TrimPrefix(above+"."+path, scheduler.Root+".")
	} else if e.attr("name") == "nestedUserQueue" {
		err = errors.New("it has no rule inside it")
	}
	_, known := f.Config.Queues[path]
	switch {
	case err != nil:
		return rule, err
	case parents[path]:
		return scheduler.Rule{Queue: path, Reject: true}, nil
	case known:
		return scheduler.Rule{Queue: path}, nil
	case levels == 0 && !strings.Contains(path, "{"):
		return rule, dropped("it never applies, since there is no queue " + path)
	case strings.Contains(path, "roup}"):
		outcome = errGroups
	}
	rule = scheduler.Rule{Queue: path, Create: levels > 0, Levels: min(levels, anyDepth)}
	return rule, cmp.Or(f.addParents(rule.Needs(), parents), outcome)
}

// addParents adds the queues that YARN would make on a rule's first use, since bobbin's rules start from one that is there.
func (f *fairFile) addParents(path string, parents map[string]bool) error {
	if _, known := f.Config.Queues[path]; known {
		return nil
	} else if err := scheduler.CheckPath(path); err != nil {
		return err
	}
	above := scheduler.ParentPath(path)
	if err := f.addParents(above, parents); err != nil {
		return err
	} else if !parents[above] {
		return fmt.Errorf("it makes queues under %s, which is a leaf", above)
	}
	q := *cmp.Or(f.Config.Queues[above].Template, f.templates[above])
	q.Template, q.MasterShare = new(f.takeSettings(path, nil, false)), 0
	f.Config.Queues[path], parents[path] = q, true
	return nil
}

// targetOf returns the path that one rule stands for, and how many levels of it the rule may make.
func targetOf(rule element) (path string, levels int, err error) {
	if create := rule.attr("create"); create == "" || strings.EqualFold(create, "true") {
		levels = 1
	}
	switch name := rule.attr("name"); name {
	case "specified":
		return named, levels * anyDepth, nil
	case "user", "nestedUserQueue":
		return "{user}", levels, nil
	case "primaryGroup":
		return "{primaryGroup}", levels, nil
	case "secondaryGroupExistingQueue":
		return "{group}", 0, nil
	case "default":
		return scheduler.CleanPath(cmp.Or(rule.attr("queue"), scheduler.DefaultQueue)), levels, nil
	default:
		return "", 0, fmt.Errorf("there is no such rule as %.100q", name)
	}
}
