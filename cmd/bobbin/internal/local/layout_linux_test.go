package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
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
