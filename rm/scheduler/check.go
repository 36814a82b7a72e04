package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Check reports everything that is wrong with the configuration, one fault a line.
func (c Config) Check() error {
	if len(c.Queues) > maxQueues || len(c.Placement) > maxRules || len(c.NodeShapes) > maxRules {
		return fmt.Errorf("the limits are %d queues, %d placement rules and as many node shapes", maxQueues, maxRules)
	}
	children := c.children()
	var faults []error
	note := func(where string, errs ...error) {
		for _, err := range errs {
			if err != nil {
				faults = append(faults, fmt.Errorf("%s: %w", where, err))
			}
		}
	}
	labels := map[string]LabelPolicy{Root: LabelPolicy{}.below(c.Queues[Root])}
	for _, path := range slices.Sorted(maps.Keys(c.Queues)) {
		q, above := c.Queues[path], LabelPolicy{}
		if path != Root {
			above = labels[ParentPath(path)]
			labels[path] = above.below(q)
		}
		note(fmt.Sprintf("queue %q", path), append(q.faults(), c.checkPlace(path), above.checkBelow(q))...)
	}
	for i, rule := range c.Placement {
		note(fmt.Sprintf("placement rule %d", i+1), rule.For.check("for"), rule.Except.check("except"), c.checkRule(rule, children))
	}
	for i, shape := range c.NodeShapes {
		if shape.Capacity.hasPercent() || shape.Capacity.IsZero() {
			note(fmt.Sprintf("node shape %d", i+1), errors.New("give its capacity, such as cores=8,memory=32g"))
		}
	}
	if len(children) == 0 && !slices.ContainsFunc(c.Placement, func(r Rule) bool { return r.Create }) {
		faults = append(faults, errors.New("there must be at least one queue"))
	}
	if len(faults) == 0 {
		_, err := c.promisedBy(Root, children)
		return err
	}
	return errors.Join(faults...)
}

func (c Config) children() map[string][]string {
	children := map[string][]string{}
	for _, path := range slices.Sorted(maps.Keys(c.Queues)) {
		if path != Root {
			children[ParentPath(path)] = append(children[ParentPath(path)], path)
		}
	}
	return children
}

// CheckRule reports whether a placement rule could lead to a queue.
func (c Config) CheckRule(rule Rule) error { return c.checkRule(rule, c.children()) }

func (c Config) has(path string) bool {
	_, ok := c.Queues[path]
	return ok || path == Root
}

func (c Config) checkPlace(path string) error {
	if q := c.Queues[path]; path == Root {
		if !q.Guaranteed.IsZero() || q.Weight != 0 {
			return errors.New("it is the whole cluster, so it takes no guaranteed or weight")
		}
		return nil
	}
	if err := CheckPath(path); err != nil {
		return err
	}
	if parent := ParentPath(path); !c.has(parent) {
		return fmt.Errorf("its parent %q is missing; add that too", parent)
	}
	return nil
}

func (q QueueConfig) faults() []error {
	faults := []error{q.Submit.check("submit"), q.Admin.check("admin")}
	fault := func(wrong bool, format string, args ...any) {
		if wrong {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	fault(q.Weight != 0 && !(q.Weight >= 1/maxWeight && q.Weight <= maxWeight),
		"weight is %v; it must be above 0 and at most %.0f", q.Weight, maxWeight)
	fault(q.Order != "" && q.Order != Fair && q.Order != FIFO, "order is %q; it must be fair or fifo", q.Order)
	fault(q.Guaranteed.exceeds(q.Max), "guaranteed (%v) is more than max (%v)", q.Guaranteed, q.Max)
	fault(len(q.Guaranteed.Percents) > 0, "guaranteed is one percentage of all resources, or an amount")
	fault(slices.ContainsFunc([]Share{q.MaxContainer, q.YARNMaximum, q.YARNMinimum, q.YARNIncrement}, Share.hasPercent),
		"a container's size is an amount, such as cores=1,memory=1g, and not a percentage")
	fault(len(q.YARNMinimum.Amount.Named)+len(q.YARNIncrement.Amount.Named) > 0, "only cores and memory are rounded")
	lowest := min(q.MaxRunningApps, q.MaxApps, q.UserMaxRunningApps, q.UserMaxApps)
	for _, limits := range q.Users {
		lowest = min(lowest, limits.MaxRunningApps)
	}
	fault(lowest < 0, "a limit on applications is %d; use a positive number, or 0 for no limit", lowest)
	if q.Template != nil {
		fault(q.Template.Template != nil, "a template can't have a template")
		if err := errors.Join(q.Template.faults()...); err != nil {
			faults = append(faults, fmt.Errorf("template: %w", err))
		}
	}
	return faults
}

func (acl ACL) check(setting string) error {
	for _, entry := range acl {
		if len(entry) > maxNameBytes || !aclEntry.MatchString(entry) {
			return fmt.Errorf(`%s has the entry %.300q; each must be one user (ada), one group (@analysts) or "*"`, setting, entry)
		}
	}
	return nil
}

func (c Config) checkRule(rule Rule, children map[string][]string) error {
	if err := CheckPath(expand(rule.Queue, "user", "group", "named")); err != nil && (!rule.Reject || rule.Queue != "") {
		return fmt.Errorf("queue %q: %w; it may also hold {user}, {group}, {primaryGroup}, {secondaryGroup}, {named} and {namedPath}", rule.Queue, err)
	}
	switch {
	case rule.Levels < 0 || rule.Levels > 0 && !rule.Create || rule.Create && rule.Reject:
		return errors.New("levels must be above 0 and needs create, which doesn't go with reject")
	case !c.has(rule.Needs()):
		return fmt.Errorf("queue %q is missing; add it, or change the rule", rule.Needs())
	case len(children[rule.Queue]) > 0 && !rule.Reject:
		return fmt.Errorf("queue %q holds other queues, so it takes no applications; name one below it", rule.Queue)
	}
	return nil
}

// promisedBy returns what a queue is guaranteed, itself or through those below it, and refuses promises that can't all
// be kept. Percentages and amounts are summed apart, since how they compare depends on the cluster's size.
func (c Config) promisedBy(path string, children map[string][]string) (Share, error) {
	var below Share
	var guaranteed []string
	for _, child := range children[path] {
		promised, err := c.promisedBy(child, children)
		if err != nil {
			return Share{}, err
		}
		if !promised.IsZero() {
			guaranteed = append(guaranteed, fmt.Sprintf("%s (%v)", child, promised))
		}
		below = Share{Percent: below.Percent + promised.Percent, Amount: below.Amount.Add(promised.Amount)}
	}
	q := c.Queues[path]
	for _, bound := range []struct {
		name  string
		share Share
	}{{"its own guarantee", q.Guaranteed}, {"its max", q.Max}, {"the cluster", Share{Percent: 100}}} {
		if below.exceeds(bound.share) {
			return Share{}, fmt.Errorf("queue %q: the guarantees below it add up to %v, more than %s (%v); lower one of %s",
				path, below, bound.name, bound.share, someOf(guaranteed))
		}
	}
	if q.Guaranteed.IsZero() {
		return below, nil
	}
	return q.Guaranteed, nil
}

// NeedsFormat2 lists the settings that a manager of the first stored format would drop or refuse, or is empty.
func (c Config) NeedsFormat2() string {
	var used []string
	note := func(setting string, set bool) {
		if set {
			used = append(used, setting)
		}
	}
	for _, top := range c.Queues {
		for q := &top; q != nil; q = q.Template {
			note("labels", len(q.Labels) > 0)
			note("defaultLabel", q.DefaultLabel != "")
			note("requireLabel", q.RequireLabel)
			note("maxContainer", !q.MaxContainer.IsZero())
			note("yarnMinimum", !q.YARNMinimum.IsZero())
			note("yarnIncrement", !q.YARNIncrement.IsZero())
			note("yarnMaximum", !q.YARNMaximum.IsZero())
			note("softUserMax", q.SoftUserMax)
			note("userMaxApps", q.UserMaxApps > 0)
			percents := len(q.Max.Percents) + len(q.UserMax.Percents)
			for _, limits := range q.Users {
				percents += len(limits.Max.Percents)
			}
			note("percentages by resource", percents > 0)
		}
	}
	note("a max for root", !c.Queues[Root].Max.IsZero())
	for _, rule := range c.Placement {
		known := strings.NewReplacer("{user}", "", "{group}", "").Replace(rule.Queue)
		note("a placement rule with except, levels, reject or a new placeholder", len(rule.Except) > 0 || rule.Levels > 0 || rule.Reject || strings.Contains(known, "{"))
	}
	slices.Sort(used)
	return someOf(slices.Compact(used))
}
