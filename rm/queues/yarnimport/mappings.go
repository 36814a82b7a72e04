package yarnimport

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/rm/scheduler"
)

var placeholders = strings.NewReplacer("%user", "{user}", "%primary_group", "{group}", "%secondary_group", "{group}")

var errGroupsAlike = errors.New("carried over, but it takes the first of the user's groups that fits, primary or not")

// takeMappings reads the capacity scheduler's "u:ada:etl,g:analysts:adhoc,u:%user:users.%user".
func (f *capacityFile) takeMappings() {
	override := f.flag("queue-mappings-override.enable")
	f.take("queue-mappings", func(text string) error {
		for _, mapping := range conf.CommaList(text) {
			f.skip(capacityPrefix+"queue-mappings", mapping, f.addMapping(mapping, override))
		}
		return nil
	})
}

func (f *capacityFile) addMapping(mapping string, override bool) error {
	parts := strings.Split(strings.ReplaceAll(mapping, " ", ""), ":")
	if len(parts) != 3 || parts[0] != "u" && parts[0] != "g" {
		return errors.New("only u:USER:QUEUE and g:GROUP:QUEUE are read")
	}
	rule := scheduler.Rule{Queue: f.fullPath(placeholders.Replace(parts[2])), Override: override}
	if parts[0] == "g" {
		rule.For = scheduler.ACL{"@" + parts[1]}
	} else if parts[1] != "%user" {
		rule.For = scheduler.ACL{parts[1]}
	}
	_, exists := f.Config.Queues[rule.Queue]
	rule.Create = !exists && f.Config.Queues[scheduler.ParentPath(rule.Queue)].Template != nil
	f.Config.Placement = append(f.Config.Placement, rule)
	if strings.Contains(rule.Queue, "{group}") {
		return errGroupsAlike
	}
	return nil
}

// fullPath completes a path that starts with a queue's last name, as mappings may.
func (f *capacityFile) fullPath(path string) string {
	path = scheduler.CleanPath(path)
	first, _, _ := strings.Cut(path, ".")
	if _, top := f.Config.Queues[first]; !top {
		for _, known := range slices.Sorted(maps.Keys(f.Config.Queues)) {
			if above, ok := strings.CutSuffix(known, "."+first); ok {
				return above + "." + path
			}
		}
	}
	return path
}
