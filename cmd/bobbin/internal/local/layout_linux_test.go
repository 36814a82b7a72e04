package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/test/must"
)

func TestSavedLayoutOpens(t *testing.T) {
	for text, want := range map[string]string{
		"format: 1\nmanagers: 2\nnodes: 3\ncores: 4\nmemory: 8g\nnetwork: 127.9.8\nfirstPort: 12000\n": "[127.9.8.201:12000 127.9.8.202:12000] 8 GiB <nil>",
		"format: 2\nnodes: [future]\n": "it has format 2",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, layoutFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		layout, _, err := readLayout(dir)
		if got := fmt.Sprint(layout.managerAddresses(), layout.Memory, err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAClusterKeepsItsSizeUnlessToldOtherwise(t *testing.T) {
	dir := t.TempDir()
	if fresh := must.Get(PlanLayout(dir, Size{})); fresh.Managers != 1 || fresh.Nodes != DefaultNodes || fresh.Cores < 4 || fresh.Memory < 8*conf.GiB {
		t.Errorf("a new one is %+v", fresh)
	}
	must.Do(os.WriteFile(filepath.Join(dir, layoutFile), []byte("format: 1\nmanagers: 3\nnodes: 5\ncores: 1\nmemory: 1g\n"), 0o600))
	for want, size := range map[string]Size{
		"3 5 1 1 GiB <nil>": {}, "3 0 2 1 GiB <nil>": {Managers: 3, Nodes: new(0), Cores: 2}, "has --managers 3, which can't change": {Managers: 1},
	} {
		layout, err := PlanLayout(dir, size)
		if got := fmt.Sprint(layout.Managers, layout.Nodes, layout.Cores, layout.Memory, err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
