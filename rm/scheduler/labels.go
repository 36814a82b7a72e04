package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// Partition is the key of a label that is given as a bare name, as YARN's are.
	Partition = "partition"
	// Nothing stands for no label, where leaving a setting out would inherit one.
	Nothing = "nothing"
	// anyLabel in a list lets asks name any.
	anyLabel = "*"
)

// ParseLabel reads KEY=VALUE, or the name of a partition.
func ParseLabel(text string) map[string]string {
	if key, value, ok := strings.Cut(text, "="); ok {
		return map[string]string{key: value}
	}
	return map[string]string{Partition: text}
}

func fullLabel(text string) string {
	if text == anyLabel || strings.Contains(text, "=") {
		return text
	}
	return Partition + "=" + text
}

// LabelPolicy is a queue's settings for labels, with what it inherits.
type LabelPolicy struct {
	// Labels has each as KEY=VALUE, or is just Nothing. It is empty if asks may name any.
	Labels       []string
	DefaultLabel string
	RequireLabel bool
}

// below returns the policy of a queue under this one. As in YARN, one that narrows the list inherits no default.
func (p LabelPolicy) below(config QueueConfig) LabelPolicy {
	own := p
	if len(config.Labels) > 0 {
		own.Labels = nil
	}
	if slices.Contains(config.Labels, Nothing) {
		own.Labels = []string{Nothing}
	} else if !slices.Contains(config.Labels, anyLabel) {
		for _, text := range config.Labels {
			own.Labels = append(own.Labels, fullLabel(text))
		}
	}
	if config.DefaultLabel == Nothing || !own.covers(p) {
		own.DefaultLabel = ""
	}
	if config.DefaultLabel != "" && config.DefaultLabel != Nothing {
		own.DefaultLabel = fullLabel(config.DefaultLabel)
	}
	own.RequireLabel = p.RequireLabel || config.RequireLabel
	return own
}

func (p LabelPolicy) allows(label string) bool {
	return len(p.Labels) == 0 || label == Nothing || slices.Contains(p.Labels, label)
}

// covers reports whether p allows every label that other does.
func (p LabelPolicy) covers(other LabelPolicy) bool {
	return len(p.Labels) == 0 || len(other.Labels) > 0 && !slices.ContainsFunc(other.Labels, func(label string) bool { return !p.allows(label) })
}

func (p LabelPolicy) String() string { return cmp.Or(someOf(p.Labels), "any") }

// checkBelow refuses a queue's settings, or its template's, that don't hold under this policy.
func (p LabelPolicy) checkBelow(config QueueConfig) error {
	if len(config.Labels) > maxLabels {
		return fmt.Errorf("labels may have %d entries", maxLabels)
	}
	for _, text := range append(slices.Clone(config.Labels), cmp.Or(config.DefaultLabel, Nothing)) {
		if len(text) > maxNameBytes || !labelEntry.MatchString(text) {
			return fmt.Errorf("%.300q is not a label; write KEY=VALUE, or the name of a partition", text)
		}
	}
	switch own := p.below(config); {
	case len(config.Labels) > 1 && slices.Contains(config.Labels, Nothing), config.DefaultLabel == anyLabel:
		return fmt.Errorf("%s must be alone in labels, and defaultLabel must be one label", Nothing)
	case !p.covers(own):
		return fmt.Errorf("its labels (%v) must be among its parent's (%v)", own, p)
	case own.DefaultLabel != "" && !own.allows(own.DefaultLabel):
		return fmt.Errorf("its defaultLabel, %s, is not among its labels (%v)", own.DefaultLabel, own)
	case config.Template != nil:
		if err := own.checkBelow(*config.Template); err != nil {
			return fmt.Errorf("template: %w", err)
		}
	}
	return nil
}

// refuseLabels refuses labels that the queue's asks may not name, or the lack of one.
func (q *queue) refuseLabels(unit string, labels map[string]string) *Refusal {
	if len(labels) == 0 && q.labels.RequireLabel {
		return refuse(Denied, "queue %q runs only on labelled nodes (%v), and %s names no label; name one, use another queue, or ask for %s",
			q.path, q.labels, unit, q.raise("default-label", "LABEL"))
	}
	if len(q.labels.Labels) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if label := key + "=" + labels[key]; !q.labels.allows(label) {
			return refuse(Denied, "queue %q may not use the label %.300q, which %s names; it may use %v; use another queue, or ask for %s",
				q.path, label, unit, q.labels, q.raise("labels", "LIST"))
		}
	}
	return nil
}

// refuseNode refuses a container that is on a node where none of the queue's asks could have put it. What labels it
// asked for is not known after a failover.
func (q *queue) refuseNode(n *NodeSpec) *Refusal {
	if !n.Exclusive && !q.labels.RequireLabel || len(q.labels.Labels) == 0 && !q.labels.RequireLabel {
		return nil
	}
	for key, value := range n.Labels {
		if q.labels.allows(key + "=" + value) {
			return nil
		}
	}
	return refuse(Denied, "the application runs on %s, which has no label that queue %q may use (%v); use another queue, or ask for %s",
		n.Name, q.path, q.labels, q.raise("labels", "LIST"))
}
