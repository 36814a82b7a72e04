package queues

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bobbin/bobbin/rm/scheduler"
)

func sample(t *testing.T) scheduler.Config {
	t.Helper()
	text, err := os.ReadFile("testdata/every-setting.yaml")
	if err != nil {
		t.Fatal(err)
	}
	config, err := Parse(text)
	if err == nil {
		err = config.Check()
	}
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestEverySettingSurvivesExportAndEdit(t *testing.T) {
	config := sample(t)
	text, err := Format(config)
	if err != nil {
		t.Fatal(err)
	}
	again, err := Parse(text)
	for path := range config.Queues {
		if err == nil {
			again, err = Set(again, path, nil)
		}
	}
	if diff := cmp.Diff(config, again); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

// stored.json is the configuration as the first format keeps it in etcd. It must stay readable.
func TestStoredFormOpens(t *testing.T) {
	text, err := os.ReadFile("testdata/stored.json")
	if err != nil {
		t.Fatal(err)
	}
	var stored scheduler.Config
	if err := json.Unmarshal(text, &stored); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sample(t), stored); diff != "" {
		t.Error(diff)
	}
}

func TestDiffOfEdits(t *testing.T) {
	before := sample(t)
	after, _ := Add(before, "ml.train", map[string]string{"max": "cores=8,memory=32g", "submit": `["@ml"]`})
	after, _ = Set(after, "etl", map[string]string{"max": "90%", "weight": ""})
	after, _ = Remove(after, "old")
	after.Placement = after.Placement[:1]
	want := []string{
		"~ etl: max 80% -> 90%",
		"~ etl: weight 2.5 -> unset",
		"+ ml",
		"+ ml.train {max: 'cores=8,memory=32g', submit: ['@ml']}",
		"- old",
		"- placement rule 2 {queue: 'users.{user}', create: true}",
	}
	if got := Diff(before, after); !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	if diff := cmp.Diff(sample(t), before); diff != "" {
		t.Errorf("the edits changed their input:\n%s", diff)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"queues:\n  a: {guarantee: 5%}":          "line 2: unknown key \"queues.a.guarantee\"; did you mean guaranteed?",
		"queues:\n  a: {max: 0.5}":               "write it as 50%",
		"queues:\n  a: {max: 'cores=1,cores=2'}": "twice",
		"queues: {a: {}, root.a: {}}":            "twice",
		"queues: {a: {}}\n---\nqueues: {b: {}}":  "more than one",
		"<allocations/>":                         "import",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestSettingsThatTheFirstFormatLacksAreKnown(t *testing.T) {
	if got := sample(t).NeedsFormat2(); got != "" {
		t.Errorf("the first format has %s", got)
	}
	for _, text := range []string{
		"queues: {a: {labels: [x]}}", "queues: {a: {template: {defaultLabel: x}}}", "queues: {a: {requireLabel: true}}",
		"queues: {a: {maxContainer: cores=1}}", "queues: {a: {yarnMinimum: cores=1}}", "queues: {a: {yarnIncrement: cores=1}}",
		"queues: {a: {yarnMaximum: cores=1}}", "queues: {a: {userMaxApps: 1}}", "queues: {root: {max: 5%}}", "queues: {a: {max: cores=5%}}",
		"queues: {a: {users: {ada: {max: memory=5%}}}}", "placement: [{reject: true}]", "placement: [{queue: a, except: [ada]}]",
		"placement: [{queue: a, create: true, levels: 1}]", "placement: [{queue: '{named}'}]",
	} {
		if config, err := Parse([]byte(text)); err != nil || config.NeedsFormat2() == "" {
			t.Errorf("%s is let through, or unreadable: %v", text, err)
		}
	}
}
