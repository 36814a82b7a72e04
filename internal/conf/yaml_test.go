package conf

import (
	"fmt"
	"strings"
	"testing"
)

type sampleConfig struct {
	Agent struct {
		Memory Size              `yaml:"memory"`
		Cores  int               `yaml:"cores"`
		Dirs   []string          `yaml:"workDirs"`
		Labels map[string]string `yaml:"labels"`
	} `yaml:"agent"`
}

func TestDecodeYAMLNamesTheLineAndTheKey(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "{{1 GiB 0 [] map[]}} <nil>",
		"agent:\n#  cores: 1\n":         "{{1 GiB 0 [] map[]}} <nil>",
		"agent:\n  cores: 2\n":          "{{1 GiB 2 [] map[]}} <nil>",
		"agent:\n  workdirs: [a]\n":     `line 2: unknown key "agent.workdirs"; did you mean workDirs?`,
		"agent:\n\tcores: 1\n":          "tabs or no-break spaces",
		"elephant: 1\n":                 "the keys here are agent",
		"agent:\n  memory: lots\n":      `line 2: agent.memory: "lots" is not a size`,
		"agent:\n  workDirs: /data\n":   "line 2: agent.workDirs: expected a list",
		"agent:\n  cores: many\n":       "line 2: agent.cores: expected a whole number",
		"agent:\n  cores: 1.5\n":        "line 2: agent.cores: expected a whole number",
		"agent: {}\nagent: {}\n":        "already defined",
		"agent: {}\n---\nagent: {}\n":   "more than one document",
		"---\nagent: {cores: 3}\n---\n": "{{1 GiB 3 [] map[]}} <nil>",
	} {
		var config sampleConfig
		config.Agent.Memory = GiB
		err := DecodeYAML([]byte(text), &config)
		if got := fmt.Sprint(config, err); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestSetYAMLKeepsTextAsTyped(t *testing.T) {
	var config sampleConfig
	for key, value := range map[string]string{
		"agent.cores": "4", "agent.workDirs": "[/a, /b]", "agent.labels.rack": "007", "agent.labels.note": "a: b # c",
	} {
		if err := SetYAML(key, value, &config); err != nil {
			t.Fatal(err)
		}
	}
	if got := fmt.Sprint(config); got != "{{0 B 4 [/a /b] map[note:a: b # c rack:007]}}" {
		t.Errorf("got %s", got)
	}
}
