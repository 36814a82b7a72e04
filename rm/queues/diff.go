package queues

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin/bobbin/rm/scheduler"
)

// Settings returns what is set on a queue, each value as one line of YAML.
func Settings(q scheduler.QueueConfig) map[string]string {
	settings := map[string]string{}
	for pair := range slices.Chunk(encode(q).Content, 2) {
		settings[pair[0].Value] = oneLine(pair[1])
	}
	return settings
}

func encode(value any) *yaml.Node {
	var node yaml.Node
	if err := node.Encode(value); err != nil {
		panic(err) // every type in a configuration can be written
	}
	return &node
}

func oneLine(node *yaml.Node) string {
	if node.Kind == yaml.ScalarNode {
		return node.Value
	}
	node.Style = yaml.FlowStyle
	text, _ := yaml.Marshal(node) // it came from Encode
	return strings.TrimSpace(string(text))
}

// Diff describes how after differs from before: a line for each queue added (+) or removed (-), and for each setting
// changed (~).
func Diff(before, after scheduler.Config) (lines []string) {
	for _, path := range keysOfBoth(before.Queues, after.Queues) {
		old, had := before.Queues[path]
		now, has := after.Queues[path]
		switch {
		case path != scheduler.Root && !has:
			lines = append(lines, "- "+path)
		case path != scheduler.Root && !had:
			lines = append(lines, strings.TrimSuffix("+ "+path+" "+oneLine(encode(now)), " {}"))
		case !reflect.DeepEqual(old, now):
			was, is := Settings(old), Settings(now)
			for _, key := range keysOfBoth(was, is) {
				if was[key] != is[key] {
					lines = append(lines, fmt.Sprintf("~ %s: %s %s -> %s", path, key, cmp.Or(was[key], "unset"), cmp.Or(is[key], "unset")))
				}
			}
		}
	}
	lines = append(lines, diffList("placement rule", before.Placement, after.Placement)...)
	return append(lines, diffList("node shape", before.NodeShapes, after.NodeShapes)...)
}

func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func diffList[T any](what string, before, after []T) (lines []string) {
	for i := range max(len(before), len(after)) {
		var was, is string
		if i < len(before) {
			was = oneLine(encode(before[i]))
		}
		if i < len(after) {
			is = oneLine(encode(after[i]))
		}
		if was != is && was != "" {
			lines = append(lines, fmt.Sprintf("- %s %d %s", what, i+1, was))
		}
		if was != is && is != "" {
			lines = append(lines, fmt.Sprintf("+ %s %d %s", what, i+1, is))
		}
	}
	return lines
}
