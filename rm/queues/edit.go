// Package queues reads, edits and compares queue configurations as the text that operators see.
package queues

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// MaxFile is the size of the largest file that Parse reads.
const MaxFile = 2 * conf.MiB

// Parse reads a file like the one that Format writes. Paths may start with "root.".
func Parse(text []byte) (scheduler.Config, error) {
	var config scheduler.Config
	if len(text) > int(MaxFile) {
		return config, fmt.Errorf("the file is larger than %v, the limit", MaxFile)
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		return config, errors.New("this is XML; `bobbin admin queue import` reads YARN's files")
	}
	if hasSecondDocument(text) {
		return config, errors.New("the file holds more than one YAML document; put all queues under one `queues:`")
	}
	if err := conf.DecodeYAML(text, &config); err != nil {
		return config, err
	}
	cleaned := make(map[string]scheduler.QueueConfig, len(config.Queues))
	for path, q := range config.Queues {
		path = scheduler.CleanPath(path)
		if _, twice := cleaned[path]; twice {
			return config, fmt.Errorf("queue %q is there twice", path)
		}
		cleaned[path] = q
	}
	config.Queues = cleaned
	for i := range config.Placement {
		config.Placement[i].Queue = scheduler.CleanPath(config.Placement[i].Queue)
	}
	return config, nil
}

func hasSecondDocument(text []byte) bool {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if decoder.Decode(&document) != nil || errors.Is(decoder.Decode(&document), io.EOF) {
		return false
	}
	return len(document.Content) == 0 || document.Content[0].Tag != "!!null"
}

// Format writes a configuration as YAML.
func Format(config scheduler.Config) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(config), encoder.Close())
	return text.Bytes(), err
}

// Add returns config with a new queue, and any parent that it lacks. config itself is never changed.
func Add(config scheduler.Config, path string, settings map[string]string) (scheduler.Config, error) {
	if _, ok := config.Queues[path]; ok || path == scheduler.Root {
		return config, fmt.Errorf("queue %q is there already; change it with `bobbin admin queue set`", path)
	}
	if err := scheduler.CheckPath(path); err != nil {
		return config, fmt.Errorf("queue %.200q: %w", path, err)
	}
	config.Queues = maps.Collect(maps.All(config.Queues))
	for at := path; at != scheduler.Root; at = scheduler.ParentPath(at) {
		if _, ok := config.Queues[at]; !ok {
			config.Queues[at] = scheduler.QueueConfig{}
		}
	}
	return Set(config, path, settings)
}

// Set returns config with some of a queue's settings replaced. Their values are YAML, and an empty one unsets.
func Set(config scheduler.Config, path string, settings map[string]string) (scheduler.Config, error) {
	old, ok := config.Queues[path]
	if !ok && path != scheduler.Root {
		return config, noSuchQueue(path, slices.Sorted(maps.Keys(config.Queues)))
	}
	all := Settings(old)
	maps.Copy(all, settings)
	var q scheduler.QueueConfig
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if all[key] == "" {
			continue
		}
		if err := conf.SetYAML(key, all[key], &q); err != nil {
			return config, err
		}
	}
	config.Queues = maps.Collect(maps.All(config.Queues))
	config.Queues[path] = q
	return config, nil
}

// Remove returns config without a queue.
func Remove(config scheduler.Config, path string) (scheduler.Config, error) {
	paths := slices.Sorted(maps.Keys(config.Queues))
	if path == scheduler.Root {
		return config, errors.New("root stands for the cluster, and can't be removed")
	}
	if !slices.Contains(paths, path) {
		return config, noSuchQueue(path, paths)
	}
	if at := slices.IndexFunc(paths, func(other string) bool { return strings.HasPrefix(other, path+".") }); at >= 0 {
		return config, fmt.Errorf("queue %q holds others, such as %q; remove those first", path, paths[at])
	}
	if at := slices.IndexFunc(config.Placement, func(rule scheduler.Rule) bool { return rule.Needs() == path }); at >= 0 {
		return config, fmt.Errorf("placement rule %d uses queue %q; first change the rule, with `bobbin admin queue export` and `apply`", at+1, path)
	}
	config.Queues = maps.Clone(config.Queues)
	delete(config.Queues, path)
	return config, nil
}

// Names returns the users and @groups that a configuration mentions, with repeats.
func Names(config scheduler.Config) (names []string) {
	for _, top := range config.Queues {
		for q := &top; q != nil; q = q.Template {
			names = slices.AppendSeq(append(append(names, q.Submit...), q.Admin...), maps.Keys(q.Users))
		}
	}
	for _, rule := range config.Placement {
		names = append(append(names, rule.For...), rule.Except...)
	}
	return names
}

// Find returns the known path that name is, or else the only one that it is short for. Changes don't use it:
// `remove etl`, run twice, must not go on to prod.etl.
func Find(name string, known []string) (string, error) {
	if slices.Contains(known, name) {
		return name, nil
	}
	if alike := scheduler.EndingIn(name, known); len(alike) == 1 {
		return alike[0], nil
	}
	return "", noSuchQueue(name, known)
}

func noSuchQueue(path string, known []string) error {
	switch alike := scheduler.EndingIn(path, known); {
	case len(alike) == 1:
		return fmt.Errorf("a change takes a queue's whole path; did you mean %s?", alike[0])
	case len(alike) > 1:
		slices.Sort(alike)
		return scheduler.Ambiguous(path, alike)
	}
	if nearest := conf.Nearest(path, known); nearest != "" {
		return fmt.Errorf("there is no queue %.200q; did you mean %s?", path, nearest)
	}
	return fmt.Errorf("there is no queue %.200q; see `bobbin admin queue list`", path)
}
